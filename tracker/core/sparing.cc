#include "tracker/core/sparing.h"

#include "tracker/core/rules.h"

namespace shmwarden {

void Sparing::Keep(Resource& resource, const Process* by) {
  if (resource.owner == nullptr) return;
  const bool was_kept = resource.kept;
  table_.SetKept(resource, true);
  if (resource.terms.ruling && resource.terms.ruling.fate != Fate::kKept) {
    resource.terms.ruling.fate = Fate::kKept;
    table_.Touch(resource);
  }
  if (was_kept) return;
  Count();
  listener_.Announce("kept", resource, by);
}

void Sparing::KeepInDoubt(Resource& resource, Doubt doubt) {
  if (resource.kept || resource.owner == nullptr) return;
  table_.SetKept(resource, true, doubt);
  Count();
  listener_.Announce("kept", resource, nullptr);
}

void Sparing::KeepAllInReach(Process& process) {
  process.intent_in_doubt = true;
  for (Resource* resource : process.owned.all()) KeepInDoubt(*resource, Doubt::kRecordLost);
  for (Resource* resource : table_.ResourcesOf(*process.job)) {
    if (resource->terms.counted || MayGiveUp(*resource, &process, process.job) ||
        FollowsForksIn(*resource, *process.job))
      KeepInDoubt(*resource, Doubt::kRecordLost);
  }
}

void Sparing::KeepAll() {
  for (const auto& [key, process] : table_.live()) process->intent_in_doubt = true;
  for (const auto& [id, resource] : table_.resources())
    KeepInDoubt(*table_.Find(id), Doubt::kRecordLost);
}

void Sparing::KeepAllOf(const Job& job, Doubt doubt) {
  for (Resource* resource : table_.ResourcesOf(job)) {
    if (resource->terms.lifetime == Lifetime::kJob) KeepInDoubt(*resource, doubt);
  }
}

}  // namespace shmwarden
