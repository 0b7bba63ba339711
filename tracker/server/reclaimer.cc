#include "tracker/server/reclaimer.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "tracker/server/log.h"

namespace shmwarden {
namespace {

constexpr int kMostAttempts = 60;
// Each holds a descriptor.
constexpr size_t kMostFreeing = 8;

}  // namespace

HistoryRow EntryFor(const Resource& resource, const Due& due, uint64_t bytes) {
  HistoryRow entry{.time = SystemNow(),
                   .kind = resource.kind,
                   .name = resource.name,
                   .bytes = bytes,
                   .job = resource.job_id,
                   .lifetime = resource.terms.lifetime,
                   .cause = due.cause,
                   .cause_pid = due.cause_pid,
                   .origin = resource.origin};
  if (resource.owner != nullptr) {
    entry.owner_pid = resource.owner->key.pid;
    entry.owner_command = resource.owner->command;
    entry.run = resource.owner->run;
  }
  return entry;
}

void Reclaimer::RunFor(Duration duration) {
  if (ledger_.core.CountDue() == 0) return;
  const SteadyTime deadline = SteadyNow() + duration;
  const uint64_t count = reclaimed_;
  const uint64_t bytes = reclaimed_bytes_;
  ParentCache parents;
  while (!saturated() && SteadyNow() < deadline) {
    const std::optional<Due> due = ledger_.core.NextDue();
    if (!due) break;
    Reclaim(parents, *due);
  }
  if (reclaimed_ == count) return;
  LogInfo(
      Concat("reclaimed ", reclaimed_ - count, " (", HumanBytes(reclaimed_bytes_ - bytes), ')'));
}

bool Reclaimer::saturated() const { return freeing_ >= kMostFreeing; }

void Reclaimer::Settle(const Resource& resource) {
  ParentCache parents;
  if (const std::optional<Due> due = ledger_.core.DueNow(resource.id)) Reclaim(parents, *due);
}

void Reclaimer::Reclaim(ParentCache& parents, Due due) {
  if (emptying_.contains(due.resource)) return;
  const Resource& resource = *ledger_.core.table().Find(due.resource);
  Removal removal =
      OpsOf(resource.kind).Remove({resource.kind, resource.name, resource.identity}, parents);
  if (removal.outcome == Removal::kTryLater && ++due.attempts < kMostAttempts) {
    postponed_.push_back(due);
    return;
  }
  if (removal.outcome == Removal::kTryLater || removal.outcome == Removal::kRefused) {
    LogWarning(Concat("keeping ", Describe(resource.kind, resource.name), ": ", removal.why));
    ledger_.core.Keep(resource.id);
    return;
  }
  if (removal.outcome == Removal::kRemoved) Report(EntryFor(resource, due, removal.bytes));
  const bool empties = removal.rest_needs_record;
  if (!empties) ledger_.core.Gone(resource.id);
  if (removal.rest) FreeInBackground(std::move(removal.rest), empties ? due.resource : 0);
}

Result<bool> Reclaimer::Clean(const Resource& object) {
  ParentCache parents;
  Removal removal = OpsOf(object.kind).Remove({object.kind, object.name, object.identity}, parents);
  if (removal.outcome == Removal::kNotThere) return false;
  if (removal.outcome != Removal::kRemoved) {
    return Error{kForbidden,
                 Concat("cannot remove ", Describe(object.kind, object.name), ": ", removal.why)};
  }
  Report(EntryFor(object, {.cause = Cause::kCleaned}, removal.bytes));
  if (removal.rest && saturated())
    removal.rest();
  else if (removal.rest)
    FreeInBackground(std::move(removal.rest), 0);
  return true;
}

void Reclaimer::FreeInBackground(Task rest, RowId directory) {
  ++freeing_;
  if (directory != 0) emptying_.insert(directory);
  offload_(std::move(rest), [this, directory] {
    --freeing_;
    emptying_.erase(directory);
    if (const Resource* resource = ledger_.core.table().Find(directory))
      ledger_.core.Gone(resource->id);
  });
}

void Reclaimer::RetryPostponed() {
  for (const Due& due : std::exchange(postponed_, {})) ledger_.core.Requeue(due);
}

void Reclaimer::Report(HistoryRow entry) {
  ++reclaimed_;
  reclaimed_bytes_ += entry.bytes;
  listener_(entry);
  ledger_.storage.Remember(std::move(entry));
}

}  // namespace shmwarden
