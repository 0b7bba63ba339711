#include "tracker/core/rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/places.h"
#include "common/base/text.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

bool IsCountedOut(const Resource& resource) {
  return resource.terms.counted && resource.count == 0;
}

// It is also of the job into which its owner has moved.
bool IsOfJob(const Resource& resource, const Job* job) {
  return resource.job == job || resource.owner->job_id == job->id;
}

bool IsOrphaned(const Resource& resource) {
  return resource.job != nullptr && resource.job->orphaned() && !resource.kept;
}

// Release 0.1 did not mark what `run --native` saw. All that the shim registers ends at an exec.
bool IsSeen(const Resource& resource) {
  return resource.terms.seen || (resource.job->whole_tree && !resource.terms.ends_at_exec &&
                                 resource.terms.lifetime == Lifetime::kJob);
}

// A doubt outranks what a rule has said.
Fate FateOf(const Resource& resource) {
  const bool has_fate = resource.owner != nullptr && resource.doubt == Doubt::kNone;
  return has_fate ? resource.terms.ruling.fate : Fate::kNone;
}

std::string_view StateOfKept(const Resource& resource) {
  const Fate fate = FateOf(resource);
  if (!Stays(fate) || fate == Fate::kKept) return state::kKept;
  const bool has_ended =
      fate == Fate::kAtNextCreate ? resource.owner->ended() : resource.job->ended;
  return has_ended ? state::kLeft : state::kOwned;
}

std::string ReasonOf(const Resource& resource) {
  if (resource.objection && (resource.kept || IsDue(resource))) return *resource.objection;
  if (FateOf(resource) == Fate::kSpared) return "it may hold data that is not its run's to remove";
  if (resource.kept) return std::string(Explain(resource.doubt));
  const bool hangs_on_job = resource.owner != nullptr && resource.terms.lifetime == Lifetime::kJob;
  if (!hangs_on_job || !resource.job->is_unclear || !resource.job->members.empty()) return "";
  return "its job's file is lost, and a process that cannot be examined may belong to that job";
}

std::string_view StateOf(const Resource& resource) {
  if (resource.owner == nullptr) return state::kUnowned;
  if (resource.kept) return StateOfKept(resource);
  if (IsDue(resource)) return resource.objection ? state::kWaiting : state::kDue;
  if (!resource.identity.known()) return state::kExpected;
  return IsOrphaned(resource) ? state::kOrphaned : state::kOwned;
}

bool HasRunItsLifetime(const Resource& resource) {
  if (IsCountedOut(resource)) return true;
  if (resource.terms.lifetime == Lifetime::kJob) return resource.job->ended;
  return resource.owner->ended() &&
         (resource.terms.lifetime != Lifetime::kLastUser || resource.attachers.empty());
}

}  // namespace

bool IsDue(const Resource& resource) {
  return resource.owner != nullptr && !resource.kept && HasRunItsLifetime(resource);
}

Cause CauseOf(const Resource& resource) {
  SHMWARDEN_CHECK(IsDue(resource));
  if (resource.abandoned) return Cause::kScopeAbandoned;
  if (IsCountedOut(resource)) return Cause::kCountReachedZero;
  if (resource.terms.lifetime == Lifetime::kJob) return Cause::kJobEnded;
  if (resource.terms.lifetime == Lifetime::kLastUser) return Cause::kLastUserGone;
  return resource.owner->ending == Ending::kExec ? Cause::kOwnerExec : Cause::kOwnerDied;
}

Grounds GroundsOf(const Resource& resource) {
  SHMWARDEN_CHECK(IsDue(resource));
  if (resource.abandoned) return Grounds::kUnwitnessed;
  if (IsSeen(resource) || resource.terms.lifetime == Lifetime::kLastUser) return Grounds::kPresumed;
  return resource.terms.counted ? Grounds::kCounted : Grounds::kAskedFor;
}

bool IsOnlyRuled(const Resource& resource) {
  return resource.owner != nullptr && resource.terms.seen && resource.terms.ruling;
}

void InheritGuard(const Resource* earlier, op::Register& claim) {
  if (earlier == nullptr || earlier->identity == claim.identity) return;
  const Fate fate = FateOf(*earlier);
  if (fate == Fate::kKept || fate == Fate::kSpared) claim.terms.ruling.fate = Fate::kSpared;
  claim.terms.ruling.is_saved |= earlier->terms.ruling.is_saved;
}

bool AwaitsNextCreate(const Resource& resource) {
  return FateOf(resource) == Fate::kAtNextCreate && resource.owner->ended();
}

uint64_t MarkForLeakCheck(const Resource& resource) {
  return resource.owner == nullptr || resource.terms.ruling.is_excused ? 0 : resource.owner->run;
}

bool GoesAlong(const Resource& inner, const Resource* outer) {
  if (inner.owner == nullptr) return true;
  const Fate fate = FateOf(inner);
  if (fate == Fate::kKept || fate == Fate::kSpared) return false;
  const bool is_owned = outer != nullptr && outer->owner != nullptr;
  // A live owner that counts its directory down has asked for all of it to go.
  if (is_owned && inner.owner == outer->owner && !outer->owner->ended()) return true;
  // Nobody has asked for a seen directory to go, so what its program has kept there holds it back.
  const bool is_asked_for = !is_owned || !outer->terms.seen;
  return inner.kept && inner.doubt == Doubt::kNone && (is_asked_for || Stays(fate));
}

bool MayGiveUp(const Resource& resource, const Process* process, const Job* job) {
  if (resource.owner == nullptr) return false;
  if (resource.owner == process) return true;
  return resource.terms.lifetime == Lifetime::kJob && IsOfJob(resource, job);
}

bool FollowsForksIn(const Resource& resource, const Job& job) {
  return resource.job == &job && resource.terms.follows_fork &&
         resource.terms.lifetime == Lifetime::kCreator;
}

bool MayShare(const Resource& resource, const Process& sharer) {
  return FollowsForksIn(resource, resource.owner == &sharer ? *resource.job : *sharer.job);
}

bool IsLeftToJob(const Resource& resource) {
  return resource.left && resource.owner != nullptr && resource.terms.lifetime == Lifetime::kJob;
}

bool GivesWayTo(const Resource& resource, const ProcessKey& creator) {
  const auto is_creator = [&](const Process* attacher) { return attacher->key == creator; };
  return IsLeftToJob(resource) && resource.owner->ending == Ending::kExec &&
         resource.owner->key == creator && std::ranges::none_of(resource.attachers, is_creator);
}

bool IsSpokenFor(const Resource& resource) {
  return resource.owner != nullptr && !resource.kept && !IsDue(resource);
}

bool IsSpokenForAgainst(const Resource& resource, const Process& claimant) {
  if (IsOnlyRuled(resource)) return false;
  if (resource.doubt == Doubt::kNone) return IsSpokenFor(resource);
  return resource.owner != nullptr && resource.owner != &claimant && !HasRunItsLifetime(resource);
}

ClaimOutcome JudgeClaim(const Resource& resource, bool spoken_for, const Process& claimant,
                        const op::Register& claim) {
  if (!spoken_for) return ClaimOutcome::kOwn;
  // Records from two processes can arrive in either order, so the one that ran the create wins
  // over a bare claim even when it comes second.
  // That we only saw it, though, says nothing new to the job that registered it ahead of time.
  const bool was_announced = claim.terms.seen && IsOfJob(resource, claimant.job);
  if (claim.made && !resource.made && !was_announced) return ClaimOutcome::kDisplace;
  if (was_announced) return ClaimOutcome::kNothing;
  if (resource.owner == &claimant) return ClaimOutcome::kRenew;
  // A maker that meets another has been overtaken by an adopt. It still uses the object.
  return claim.or_attach || claim.made ? ClaimOutcome::kAttach : ClaimOutcome::kRefuse;
}

Error RefusalOfClaim(const Resource& resource) {
  return {kAlreadyOwned,
          fmt::format("{} is owned by {}process {}; register as an attacher, or adopt it",
                      Describe(resource.kind, resource.name),
                      resource.owner->ended() ? "the job or the attachers of " : "",
                      resource.owner->key.pid)};
}

MergeOutcome JudgeMerge(const ResourceRow& one, const ResourceRow& other,
                        const Process& others_owner) {
  const auto either_has = [&](Lifetime lifetime) {
    return one.terms.lifetime == lifetime || other.terms.lifetime == lifetime;
  };
  if (one.kept || other.kept) return MergeOutcome::kKeep;
  if (either_has(Lifetime::kJob)) {
    const bool job_covers_both = one.job_id == other.job_id && !either_has(Lifetime::kLastUser);
    return job_covers_both ? MergeOutcome::kJob : MergeOutcome::kKeep;
  }
  if (one.owner_id == other.owner_id && !either_has(Lifetime::kLastUser))
    return MergeOutcome::kEither;
  // A fork would give it to a job, which a `last-user` resource knows nothing of.
  if (one.terms.follows_fork || other.terms.follows_fork) return MergeOutcome::kKeep;
  // An exec ends a hold, if we can see it. It would not have ended this ownership.
  if (others_owner.image != 0 && !other.terms.ends_at_exec) return MergeOutcome::kKeep;
  return MergeOutcome::kLastUser;
}

Status CheckQuota(const Process& process) {
  if (process.owned.size() + process.holds.size() < limits::kResourcesPerProcess &&
      process.name_bytes < limits::kNameBytesPerProcess) {
    return {};
  }
  return Error{
      kLimit,
      fmt::format(
          "process {} is at its limit of {} resources or {} of names; remove and unregister some",
          process.key.pid, limits::kResourcesPerProcess, HumanBytes(limits::kNameBytesPerProcess))};
}

ResourceView ViewOf(const Resource& resource) {
  ResourceView view{.kind = resource.kind,
                    .name = std::string(PlainName(resource.name)),
                    .lifetime = Lifetime::kDefault,
                    .state = std::string(StateOf(resource)),
                    .job = resource.job_id,
                    .orphaned = IsOrphaned(resource),
                    .registered = resource.registered,
                    .identity = resource.identity,
                    .origin = resource.origin,
                    .doubt = std::string(NameOf(resource.doubt)),
                    .reason = ReasonOf(resource)};
  if (const Process* owner = resource.owner) {
    view.owner = {owner->key.pid, owner->command, !owner->ended(), owner->placement};
    view.detached = view.orphaned && resource.job->detached();
    view.lifetime = resource.terms.lifetime;
    view.run = MarkForLeakCheck(resource);
    view.fate = FateOf(resource);
    view.saved = view.fate == Fate::kLeft && resource.terms.ruling.is_saved;
    view.by_python = resource.terms.ends_at_exec && !resource.terms.seen;
  }
  for (const Process* attacher : resource.attachers) view.attachers.push_back(attacher->key.pid);
  return view;
}

JobView ViewOf(const Job& job) {
  JobView view{job.id, job.command, job.orphaned(), job.resources.size()};
  view.detached = job.detached();
  for (const Process* member : job.members) view.members.push_back(member->key.pid);
  std::ranges::sort(view.members);
  return view;
}

std::string_view Explain(Doubt doubt) {
  switch (doubt) {
    case Doubt::kNone:
      return "";
    case Doubt::kRecordLost:
      return "a record that may have spared it was lost or refused";
    case Doubt::kOwnerOutOfSight:
      return "its owner is in another container that has no tracker, and may be alive";
    case Doubt::kJobUnknown:
      return "not all that its job's workers did is known";
    case Doubt::kBirthUnknown:
      return "its file system has no birth times, and it looks older than its registration";
    case Doubt::kNotRemovable:
      return "it could not be removed safely";
  }
  return "a later release was in doubt about it";
}

// An owner that still lives may only have taken the object's clean-up upon itself.
bool MayClean(const ResourceView& resource) {
  const bool stays = resource.state == state::kKept || Stays(resource.fate);
  return stays && !resource.owner.alive && resource.attachers.empty() &&
         resource.doubt != NameOf(Doubt::kOwnerOutOfSight);
}

bool IsMerelyLeft(const ResourceView& resource) {
  return resource.state == state::kLeft && resource.fate == Fate::kLeft && MayClean(resource);
}

Status CheckReapable(const Job* job, JobId id) {
  if (job == nullptr || job->ended || job->is_plain_run()) {
    return Error{kNotFound,
                 fmt::format("there is no job {}; `shmwarden du` lists them", JobText(id))};
  }
  if (job->orphaned()) return {};
  return Error{kForbidden,
               fmt::format("job {} is not orphaned: its main process {} is running; end that first",
                           JobText(id), MainPid(id))};
}

}  // namespace shmwarden
