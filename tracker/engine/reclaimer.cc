#include "tracker/engine/reclaimer.h"

#include <fmt/format.h>

#include "common/base/log.h"
#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr int kMostAttempts = 60;
// Each holds a descriptor.
constexpr size_t kMostFreeing = 8;

Target TargetOf(const Resource& resource) {
  return {resource.kind, resource.name, resource.identity};
}

}  // namespace

void Reclaimer::RunFor(Duration duration) {
  if (core_.CountDue() == 0) return;
  const SteadyTime deadline = inputs_.clock.Steady() + duration;
  const uint64_t count = reclaimed_;
  const uint64_t bytes = reclaimed_bytes_;
  Gate gate(core_, inputs_.objects);
  while (!saturated() && inputs_.clock.Steady() < deadline) {
    const std::optional<Due> due = core_.NextDue();
    if (!due) break;
    Reclaim(gate, *due);
  }
  if (reclaimed_ == count) return;
  Requeue(waiting_);
  LogInfo(
      fmt::format("reclaimed {} ({})", reclaimed_ - count, HumanBytes(reclaimed_bytes_ - bytes)));
}

bool Reclaimer::saturated() const { return freeing_ >= kMostFreeing; }

void Reclaimer::Settle(RowId id) {
  Gate gate(core_, inputs_.objects);
  if (const std::optional<Due> due = core_.DueNow(id)) Reclaim(gate, *due);
}

void Reclaimer::Reclaim(Gate& gate, Due due) {
  if (emptying_.contains(due.resource)) return;
  const Resource& resource = *core_.table().Find(due.resource);
  SHMWARDEN_CHECK(IsDue(resource));
  Removal removal = gate.Pass(TargetOf(resource), Grounds::kLifetimeEnded);
  switch (removal.outcome) {
    case Removal::kRemoved:
      Report(resource, due, removal.bytes);
      if (removal.rest_needs_record) return FreeInBackground(std::move(removal.rest), resource.id);
      if (removal.rest) FreeInBackground(std::move(removal.rest), 0);
      return core_.Gone(resource.id);
    case Removal::kNotThere:
      return core_.Gone(resource.id);
    case Removal::kInUse:
      return waiting_.push_back(due);
    case Removal::kTryLater:
      if (++due.attempts < kMostAttempts) return postponed_.push_back(due);
      [[fallthrough]];
    case Removal::kRefused:
      LogWarning(
          fmt::format("keeping {}: {}", Describe(resource.kind, resource.name), removal.why));
      return core_.Keep(resource.id);
  }
}

Result<bool> Reclaimer::Clean(const op::Clean& clean) {
  const std::string what = Describe(clean.object);
  const Resource* record = core_.RefreshAndFind(clean.object);
  if (record != nullptr && !MayClean(ViewOf(*record)))
    return Error{kAlreadyOwned, what + " has a live owner or attacher"};

  Removal removal =
      Gate(core_, inputs_.objects)
          .Pass({clean.object.kind, clean.object.name, clean.identity}, Grounds::kCleaning);
  if (removal.outcome == Removal::kNotThere) return false;
  if (removal.outcome != Removal::kRemoved) {
    return Error{removal.outcome == Removal::kInUse ? kAlreadyOwned : kForbidden,
                 fmt::format("cannot remove {}: {}", what, removal.why)};
  }
  Resource unrecorded;
  unrecorded.kind = clean.object.kind;
  unrecorded.name = clean.object.name;
  Report(record != nullptr ? *record : unrecorded, {.cause = Cause::kCleaned}, removal.bytes);
  if (record != nullptr) core_.DropIfGone(record->id);
  if (removal.rest) saturated() ? removal.rest() : FreeInBackground(std::move(removal.rest), 0);
  return true;
}

bool Reclaimer::RemoveAbandoned(const Resource& resource, Due due) {
  SHMWARDEN_CHECK(IsDue(resource));
  const Removal removal =
      Gate(core_, inputs_.objects).Pass(TargetOf(resource), Grounds::kScopeAbandoned);
  if (removal.outcome != Removal::kRemoved) return false;
  // At once, since the record that a successor would need is about to go with its scope.
  if (removal.rest) removal.rest();
  due.cause = Cause::kScopeAbandoned;
  Report(resource, due, removal.bytes);
  return true;
}

void Reclaimer::FreeInBackground(std::function<void()> rest, RowId record) {
  ++freeing_;
  if (record != 0) emptying_.insert(record);
  inputs_.offload(std::move(rest), [this, record] {
    --freeing_;
    emptying_.erase(record);
    if (core_.table().Find(record) != nullptr) core_.Gone(record);
  });
}

void Reclaimer::RetryPostponed() {
  Requeue(postponed_);
  Requeue(waiting_);
}

void Reclaimer::Requeue(std::vector<Due>& put_off) {
  for (const Due& due : std::exchange(put_off, {})) core_.Requeue(due);
}

void Reclaimer::Report(const Resource& resource, const Due& due, uint64_t bytes) {
  HistoryRow entry{.time = inputs_.clock.System(),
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
  ++reclaimed_;
  reclaimed_bytes_ += bytes;
  if (inputs_.watchers.HasWatchers()) {
    inputs_.watchers.Broadcast({"reclaimed",
                                entry.time,
                                entry.kind,
                                entry.name,
                                {entry.owner_pid, entry.owner_command},
                                entry.cause,
                                bytes});
  }
  committer_.AddToHistory(std::move(entry));
}

}  // namespace shmwarden
