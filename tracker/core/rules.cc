#include "tracker/core/rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

bool IsCountedOut(const Resource& resource) {
  return resource.terms.counted && resource.count == 0;
}

bool IsOrphaned(const Resource& resource) {
  return resource.job != nullptr && resource.job->orphaned() && !resource.kept;
}

std::string_view StateOf(const Resource& resource) {
  if (resource.owner == nullptr) return state::kUnowned;
  if (resource.kept) return state::kKept;
  if (IsDue(resource)) return state::kDue;
  if (!resource.identity.known()) return state::kExpected;
  return IsOrphaned(resource) ? state::kOrphaned : state::kOwned;
}

}  // namespace

bool IsDue(const Resource& resource) {
  if (resource.owner == nullptr || resource.kept) return false;
  if (IsCountedOut(resource)) return true;
  if (resource.terms.lifetime == Lifetime::kJob) return resource.job->ended;
  return resource.owner->ended() &&
         (resource.terms.lifetime != Lifetime::kLastUser || resource.attachers.empty());
}

Cause CauseOf(const Resource& resource) {
  SHMWARDEN_CHECK(IsDue(resource));
  if (IsCountedOut(resource)) return Cause::kCountReachedZero;
  if (resource.terms.lifetime == Lifetime::kJob) return Cause::kJobEnded;
  if (resource.terms.lifetime == Lifetime::kLastUser) return Cause::kLastUserGone;
  return resource.owner->ending == Ending::kExec ? Cause::kOwnerExec : Cause::kOwnerDied;
}

bool MayGiveUp(const Resource& resource, const Process* process, const Job* job) {
  if (resource.owner == nullptr) return false;
  if (resource.owner == process) return true;
  return resource.terms.lifetime == Lifetime::kJob && resource.job == job;
}

bool FollowsFork(const Resource& resource, const Process& sharer) {
  return resource.owner == &sharer && resource.terms.follows_fork &&
         resource.terms.lifetime == Lifetime::kCreator;
}

bool IsSpokenFor(const Resource& resource) {
  return resource.owner != nullptr && !resource.kept && !IsDue(resource);
}

ClaimOutcome JudgeClaim(const Resource& resource, bool spoken_for, const Process& claimant,
                        const op::Register& claim) {
  if (!spoken_for) return ClaimOutcome::kOwn;
  // Records from two processes can arrive in either order, so the one that ran the create wins
  // over a bare claim even when it comes second.
  if (claim.made && !resource.made) return ClaimOutcome::kDisplace;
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
                    .name = resource.name,
                    .lifetime = Lifetime::kDefault,
                    .state = std::string(StateOf(resource)),
                    .job = resource.job_id,
                    .orphaned = IsOrphaned(resource),
                    .registered = resource.registered,
                    .identity = resource.identity,
                    .origin = resource.origin};
  if (const Process* owner = resource.owner) {
    view.owner = {owner->key.pid, owner->command, !owner->ended()};
    view.lifetime = resource.terms.lifetime;
    view.run = owner->run;
  }
  for (const Process* attacher : resource.attachers) view.attachers.push_back(attacher->key.pid);
  return view;
}

JobView ViewOf(const Job& job) {
  JobView view{job.id, job.command, job.orphaned(), job.resources.size()};
  for (const Process* member : job.members) view.members.push_back(member->key.pid);
  std::ranges::sort(view.members);
  return view;
}

// An owner that still lives may only have taken the object's clean-up upon itself.
bool MayClean(const ResourceView& resource) {
  return resource.state == state::kKept && !resource.owner.alive && resource.attachers.empty();
}

Status CheckReapable(const Job* job, JobId id) {
  if (job == nullptr || job->ended) {
    return Error{kNotFound,
                 fmt::format("there is no job {}; `shmwarden du` lists them", JobText(id))};
  }
  if (job->orphaned()) return {};
  return Error{kForbidden,
               fmt::format("job {} is not orphaned: its main process {} is running; end that first",
                           JobText(id), MainPid(id))};
}

}  // namespace shmwarden
