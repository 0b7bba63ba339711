// When a lifetime has ended, and the queue of what waits to be removed.
#include <algorithm>

#include "tracker/core/core.h"

namespace shmwarden {
namespace {

// Longer than the time between two of the tracker's looks for expected objects.
constexpr Duration kBlindSlack = 3s;

bool IsCountedOut(const Resource& resource) {
  return resource.Has(kCounted) && resource.count == 0;
}

Cause CauseOf(const Resource& resource) {
  if (IsCountedOut(resource)) return Cause::kCountReachedZero;
  if (resource.lifetime == Lifetime::kJob) return Cause::kJobEnded;
  if (resource.lifetime == Lifetime::kLastUser) return Cause::kLastUserGone;
  return resource.owner->ending == Ending::kExec ? Cause::kOwnerExec : Cause::kOwnerDied;
}

}  // namespace

bool IsDue(const Resource& resource) {
  if (resource.owner == nullptr || resource.kept) return false;
  if (IsCountedOut(resource)) return true;
  if (resource.lifetime == Lifetime::kJob) return resource.job->ended;
  return resource.owner->ended() &&
         (resource.lifetime != Lifetime::kLastUser || resource.attachers.empty());
}

void Core::QueueIfDue(Resource& resource, int32_t cause_pid) {
  if (resource.queued || !IsDue(resource)) return;
  resource.queued = true;
  due_.push_back({resource.id, CauseOf(resource), cause_pid});
}

std::optional<Due> Core::NextDue() {
  while (!due_.empty()) {
    const Due due = due_.front();
    due_.pop_front();
    Resource* resource = table_.Find(due.resource);
    if (resource == nullptr) continue;
    resource->queued = false;
    std::optional<Due> now = DueNow(*resource);
    if (!now) continue;
    // While it waited, it may have changed hands and fallen due again.
    if (now->cause == due.cause && due.cause != Cause::kOwnerDied) return due;
    now->attempts = due.attempts;
    return now;
  }
  return std::nullopt;
}

std::optional<Due> Core::DueNow(Resource& resource) {
  if (!IsDue(resource)) return std::nullopt;
  if (!resource.identity.known() && !Bind(resource)) {
    table_.Erase(resource, false);
    return std::nullopt;
  }
  return Due{resource.id, CauseOf(resource), resource.owner->key.pid};
}

void Core::Keep(Resource& resource, const Process* by) {
  if (resource.kept) return;
  table_.SetKept(resource, true);
  host_.Announce("kept", resource, by);
}

bool Core::DropIfGone(Resource& resource) {
  if (!resource.identity.known() ||
      !host_.Identify(resource.kind, resource.name, resource.identity.scheme)
           .RulesOut(resource.identity)) {
    return false;
  }
  host_.Announce("gone", resource, nullptr);
  Gone(resource);
  return true;
}

void Core::BindExpected() {
  std::erase_if(expected_, [&](RowId id) {
    Resource* resource = table_.Find(id);
    return resource == nullptr || resource->identity.known() || Bind(*resource);
  });
}

bool Core::Bind(Resource& resource) {
  const std::optional<Host::Found> found = host_.FindExpected(resource.kind, resource.name);
  if (!found || found->born < resource.registered) return false;
  if (blind_since_ && found->born - kBlindSlack > std::max(*blind_since_, resource.registered)) {
    return false;
  }
  resource.identity = found->identity;
  table_.Touch(resource);
  return true;
}

}  // namespace shmwarden
