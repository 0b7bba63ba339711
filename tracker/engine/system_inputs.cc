#include "tracker/engine/system_inputs.h"

#include <unistd.h>

#include <algorithm>

#include "common/sys/process_list.h"
#include "libclient/locks/lock_holder.h"
#include "libclient/objects/stage_files.h"
#include "schema/made_list.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

// Far less than a tensor waits in any case, so its manager is never newer than the search.
constexpr Duration kSearchServes = 100ms;

// A successor under its name is not to be probed, nor waited for.
bool HasGone(const Target& target) {
  return OpsOf(target.kind).Identify(target.name, target.identity.scheme).RulesOut(target.identity);
}

// Where identities repeat, a lock's stamp still proves that its holder is dead.
bool BreakIfStaleLock(const Target& target) {
  const auto facts =
      IsNamedByPath(target.kind) ? StatAt(AT_FDCWD, target.name.c_str()) : std::nullopt;
  // To open a FIFO would disturb those who use it.
  if (!facts || !S_ISREG(facts->stx_mode)) return false;
  const std::optional<LockHolder> holder = ReadHolder(target.name);
  return holder && holder->state == LockHolder::kDead && holder->uid == geteuid() && Break(*holder);
}

// An heir that has called exec can be left with no kernel lock, and only its note shows it.
bool HasLiveHeir(const Target& target) {
  const auto facts = StatAt(AT_FDCWD, target.name.c_str());
  if (!facts || !S_ISREG(facts->stx_mode) || (facts->stx_mode & kNeverAgedOut) == 0) return false;
  const std::optional<LockHolder> holder = ReadHolder(target.name);
  return holder && holder->identity == target.identity && holder->is_heir;
}

}  // namespace

// A new tmpfs numbers its files from the start again. While we run, our own view keeps the old one.
bool SystemObjects::MayBeOnALaterMount(const Target& target) const {
  if (target.registered >= started_ || target.identity.low != 0 || !HasPath(target.kind))
    return false;
  const auto state = StatAt(AT_FDCWD, place_.FindRoot().c_str());
  return state && MayRepeatAfterRemount(target.identity, *state);
}

bool SystemObjects::MayBeASuccessor(const Target& target) {
  const std::optional<std::string> path = OpsOf(target.kind).PathOf(target.name);
  return MayBeOnALaterMount(target) ||
         (path && MatchAt(AT_FDCWD, path->c_str(), target.identity) != Match::kSame);
}

Use SystemObjects::ProbeUse(const Target& target) {
  return HasGone(target) ? Use::kUnused : OpsOf(target.kind).ProbeUse(target.name);
}

Use SystemObjects::ProbeLocks(const Target& target, Duration grace) {
  return HasGone(target) ? Use::kUnused : OpsOf(target.kind).ProbeLocks(target.name, grace);
}

Removal SystemObjects::Remove(const Target& target, ParentCache& parents) {
  const KindOps& ops = OpsOf(target.kind);
  // A journal is not validated, and release 0.1 let such a path be registered.
  if (ops.traits.named_by_path && place_.IsOrHoldsState(target.name)) {
    return {.outcome = Removal::kRefused, .why = "it is or holds shmwarden's own state"};
  }
  if (ops.traits.named_by_path && !target.is_named_to_clean &&
      IsKeptStagedCopy(target.name, target.identity))
    return {.outcome = Removal::kSpared, .why = "it is a staged copy that a job has kept"};
  if (ops.traits.named_by_path && HasLiveHeir(target))
    return {.outcome = Removal::kNotYet, .why = "another user holds its slot"};
  const bool is_doubtful = MayBeOnALaterMount(target);
  Target checked = target;
  checked.has_lost_its_name = is_doubtful && HasGone(target);
  Removal removal = is_doubtful && !checked.has_lost_its_name ? Removal::MayBeASuccessor()
                                                              : ops.Remove(checked, parents);
  if (removal.lacks_identity && BreakIfStaleLock(target)) return {Removal::kRemoved};
  if (target.is_listed && removal.outcome == Removal::kRemoved) {
    const Result<OwnedDir> jobs = place_.OpenChild(state_file::kJobs);
    if (jobs.ok()) jobs->RemoveFile(MadeListNameOf(target.identity));
  }
  return removal;
}

bool SystemObjects::HoldsOnlyItsRuns(const Target& target) {
  if (HasGone(target)) return true;
  const Result<OwnedDir> jobs = place_.OpenChild(state_file::kJobs);
  return jobs.ok() && MadeList::AccountsFor(*jobs, target.identity, target.name);
}

bool SystemObjects::HasTensorManager(const ProcessKey& maker, SystemTime made) {
  if (SteadyNow() - searched_at_ > kSearchServes) {
    starts_of_managers_ = StartsOfProcessesNamed("torch_shm_manager");
    searched_at_ = SteadyNow();
  }
  const uint64_t latest = TicksAt(made) + 1;
  return std::ranges::any_of(
      starts_of_managers_, [&](uint64_t start) { return maker.start <= start && start <= latest; });
}

}  // namespace shmwarden
