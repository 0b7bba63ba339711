#include "tracker/engine/reclaimer.h"

#include <fmt/format.h>

#include "common/base/log.h"
#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "tracker/engine/bulk_removal.h"

namespace shmwarden {
namespace {

// Each holds a descriptor.
constexpr size_t kMostFreeing = 8;
// A thread takes as long to start as ten removals, and a turn has time for some hundreds.
constexpr size_t kFewestForBulk = 64;
constexpr size_t kMostInBulk = 1024;
// Ample for a waiter that has been woken to take its lock.
constexpr Duration kLockGrace = 10ms;
constexpr Duration kTensorGrace = 2s;

HistoryRow EntryFor(const Resource& resource, const Due& due) {
  HistoryRow entry{.kind = resource.kind,
                   .name = std::string(PlainName(resource.name)),
                   .job = resource.job_id,
                   .lifetime = resource.terms.lifetime,
                   .cause = due.cause,
                   .cause_pid = due.cause_pid,
                   .origin = resource.origin};
  if (resource.owner != nullptr) {
    entry.owner_pid = resource.owner->key.pid;
    entry.owner_command = resource.owner->command;
    entry.placement = resource.owner->placement;
    entry.run = MarkForLeakCheck(resource);
  }
  return entry;
}

}  // namespace

bool Reclaimer::BeginTurn() {
  turn_began_ = inputs_.clock.Steady();
  return waiting_.next() <= turn_began_;
}

void Reclaimer::RunFor(Duration duration) {
  const SteadyTime deadline = inputs_.clock.Steady() + duration;
  const uint64_t count = reclaimed_;
  const uint64_t bytes = reclaimed_bytes_;
  if (core_.CountDue() >= kFewestForBulk && freeing_ == 0) ReclaimInBulk(deadline);
  Gate gate(core_, inputs_.objects);
  while (!saturated() && inputs_.clock.Steady() < deadline) {
    const std::optional<Due> due = Next();
    if (!due) break;
    Reclaim(gate, *due);
  }
  if (reclaimed_ == count) return;
  LogInfo(
      fmt::format("reclaimed {} ({})", reclaimed_ - count, HumanBytes(reclaimed_bytes_ - bytes)));
}

void Reclaimer::ReclaimInBulk(SteadyTime deadline) {
  std::vector<Due> dues;
  while (dues.size() < kMostInBulk) {
    const std::optional<Due> due = core_.NextDue();
    if (!due) break;
    if (!Gate::AsksNothingOf(*core_.table().Find(due->resource))) {
      core_.PutBack({&*due, 1});
      break;
    }
    dues.push_back(*due);
  }
  const auto conclude = [&](const Due& due, Removal removal) {
    TakeOutcome(due, std::move(removal), inputs_.clock.Steady());
  };
  const size_t done =
      dues.size() >= kFewestForBulk ? RemoveInBulk(core_, inputs_, dues, deadline, conclude) : 0;
  core_.PutBack(std::span(dues).subspan(done));
}

std::optional<Due> Reclaimer::Next() {
  if (const std::optional<Due> due = core_.NextDue()) return due;
  while (const std::optional<Due> then = waiting_.FindRipe(turn_began_)) {
    if (const std::optional<Due> due = core_.StillDue(*then)) return due;
    waiting_.Erase(then->resource);
  }
  return std::nullopt;
}

bool Reclaimer::saturated() const { return freeing_ >= kMostFreeing; }

void Reclaimer::Settle(RowId id) {
  Gate gate(core_, inputs_.objects);
  if (const std::optional<Due> due = core_.DueNow(id)) Reclaim(gate, *due);
}

void Reclaimer::Reclaim(Gate& gate, const Due& due) {
  const RowId id = due.resource;
  if (emptying_.contains(id)) return waiting_.Erase(id);
  const Resource& resource = *core_.table().Find(id);
  const SteadyTime began = inputs_.clock.Steady();
  // One that has waited may have been let go at this very moment.
  const Duration grace = resource.objection ? kLockGrace : last_ending_ + kLockGrace - began;
  Removal removal = MayBeInFlight(resource)
                        ? Removal{.outcome = Removal::kNotYet,
                                  .why = "the tensor may be on its way to another process"}
                        : gate.Pass(Gate::TargetOf(resource), GroundsOf(resource), grace);
  TakeOutcome(due, std::move(removal), began);
}

// PyTorch's manager keeps a tensor until 2 s after its last client has gone, and a client can be
// outside the tensor's job. So programs count on that much.
bool Reclaimer::MayBeInFlight(const Resource& resource) {
  if (!resource.terms.ruling.is_tensor || resource.abandoned) return false;
  const SteadyTime now = inputs_.clock.Steady();
  const auto waits = waiting_.entries().find(resource.id);
  const SteadyTime due_at = waits != waiting_.entries().end() ? waits->second.since : now;
  return (now >= hurry_until_ && now - due_at < kTensorGrace) ||
         inputs_.objects.HasTensorManager(resource.owner->key, resource.registered);
}

void Reclaimer::Hurry(SteadyTime until) {
  hurry_until_ = std::max(hurry_until_, until);
  RetryWaiting();
}

bool Reclaimer::PassOn(RowId id, const ProcessKey& heir) {
  const Resource& resource = *core_.table().Find(id);
  if (!AwaitsNextCreate(resource) || !Gate(core_, inputs_.objects).MayPassOn(resource))
    return false;
  core_.PassTo(id, heir);
  return true;
}

void Reclaimer::TakeOutcome(const Due& due, Removal removal, SteadyTime began) {
  const RowId id = due.resource;
  const Resource& resource = *core_.table().Find(id);
  if (removal.outcome == Removal::kNotYet) {
    core_.Wait(id, std::move(removal.why));
    const SteadyTime now = inputs_.clock.Steady();
    return waiting_.PutOff(due, now, now - began);
  }
  waiting_.Erase(id);
  if (removal.outcome == Removal::kSpared) return core_.Spare(id, std::move(removal.why));
  if (removal.outcome == Removal::kRefused) return GiveUp(id, resource.object(), removal.why);
  if (IsNamedByPath(resource.kind)) RetryDirectoriesAbove(resource.name);
  if (removal.outcome == Removal::kNotThere) return core_.Gone(id);
  Finish(std::move(removal), EntryFor(resource, due), id);
}

void Reclaimer::RetryDirectoriesAbove(std::string path) {
  while (!waiting_.entries().empty() && (path = ParentOf(path)) != "/") {
    const Resource* outer = core_.table().Find(Kind::kDir, path);
    const auto waits =
        outer != nullptr ? waiting_.entries().find(outer->id) : waiting_.entries().end();
    if (waits != waiting_.entries().end()) core_.Requeue(waits->second.due);
  }
}

void Reclaimer::RetryWaiting() {
  for (const auto& [id, entry] : waiting_.entries()) core_.Requeue(entry.due);
}

Result<bool> Reclaimer::Clean(const op::Clean& clean) {
  const std::string what = Describe(clean.object);
  const Resource* record = core_.RefreshAndFind(clean.object);
  if (record != nullptr && !MayClean(ViewOf(*record))) {
    const std::string reason = ViewOf(*record).reason;
    return Error{kAlreadyOwned,
                 what + (reason.empty() ? " has a live owner or attacher" : " stays: " + reason)};
  }
  if (clean.spares_kept && record != nullptr && !IsMerelyLeft(ViewOf(*record)))
    return Error{kForbidden, what + " is kept"};
  const Target target{.kind = clean.object.kind,
                      .name = clean.object.name,
                      .identity = clean.identity,
                      .is_seen = clean.for_node || (record != nullptr && record->terms.seen),
                      .is_named_to_clean = !clean.for_node && !clean.spares_kept};
  Removal removal = Gate(core_, inputs_.objects).Pass(target, Grounds::kUnwitnessed);
  if (removal.outcome == Removal::kNotThere) return false;
  if (removal.outcome != Removal::kRemoved) {
    return Error{removal.outcome == Removal::kNotYet ? kAlreadyOwned : kForbidden,
                 fmt::format("cannot remove {}: {}", what, removal.why)};
  }
  Resource unrecorded;
  unrecorded.kind = clean.object.kind;
  unrecorded.name = clean.object.name;
  HistoryRow entry = EntryFor(record != nullptr ? *record : unrecorded, {.cause = Cause::kCleaned});
  if (clean.for_node) {
    entry.cause = Cause::kCgroupEnded;
    entry.owner_pid = clean.for_node->pid;
    entry.owner_command = clean.for_node->command;
    entry.placement = clean.for_node->placement;
  }
  if (record != nullptr) core_.DropIfGone(record->id);
  Finish(std::move(removal), std::move(entry), 0);
  return true;
}

void Reclaimer::Finish(Removal removal, HistoryRow entry, RowId record) {
  entry.bytes = removal.bytes;
  const bool decides = removal.rest_decides;
  if (!decides) Conclude({}, entry, record);
  if (!removal.rest) return;
  const auto result = std::make_shared<Status>();
  auto work = [result, rest = std::move(removal.rest)] { *result = rest(); };
  auto done = [this, result, decides, entry = std::move(entry), record] {
    --freeing_;
    if (decides) Conclude(*result, entry, record);
  };
  if (decides && record != 0) emptying_.insert(record);
  if (freeing_++ < kMostFreeing) return inputs_.offload(std::move(work), std::move(done));
  work();
  done();
}

void Reclaimer::Conclude(const Status& removed, HistoryRow entry, RowId record) {
  emptying_.erase(record);
  if (core_.table().Find(record) == nullptr) record = 0;
  if (!removed.ok()) return GiveUp(record, {entry.kind, entry.name}, removed.error().message);
  if (record != 0) core_.Gone(record);
  entry.time = inputs_.clock.System();
  ++reclaimed_;
  reclaimed_bytes_ += entry.bytes;
  if (inputs_.watchers.HasWatchers()) {
    inputs_.watchers.Broadcast({"reclaimed",
                                entry.time,
                                entry.kind,
                                entry.name,
                                {entry.owner_pid, entry.owner_command},
                                entry.cause,
                                entry.bytes});
  }
  committer_.AddToHistory(std::move(entry));
}

void Reclaimer::GiveUp(RowId record, const ObjectName& object, const std::string& why) {
  LogWarning(fmt::format("keeping {}: {}", Describe(object), why));
  if (record != 0) core_.KeepInDoubt(record, Doubt::kNotRemovable, why);
}

}  // namespace shmwarden
