// The rules of ownership, as functions of the table alone. docs/lifetimes.md states them for users.
//
// A resource is the record of one object. It has at most one owner, and any number of attachers,
// each of which has a hold on it. An owned resource also belongs to a job, which as a rule is its
// owner's. Its lifetime says whose end makes it due:
//
//   creator     its owner's
//   job         that of the last process of its job
//   last-user   its owner's, and then that of every hold
//
// Two things outrank the lifetime. A kept resource is never due: its owner has let it stay, or the
// tracker is in doubt about it. A counted one is due when its count is zero, whoever lives.
//
// To be due is not a state that is stored. IsDue reads it off the table, so it survives a restart,
// and it is asked again just before each removal. Anything that has happened in between, such as an
// adopt or an attach, saves the object without anyone having to cancel a removal.
//
// Only an owner's end can make an object go, so most of the rules are about who may become the
// owner. Many programs say "register" when they have only attached, so a claim is weak: it never
// displaces a live owner. The process that ran the create knows better, and so does one that says
// "adopt".
//
// An object that was only seen comes with a ruling, which its maker's process has worked out from
// the run's rules. If that is to stay, it is kept. If it is to go with the run, it is filed under a
// job that stands for the run. Whatever a program itself says of the object outranks the ruling.
//
// To be due is not yet to go: engine/gate.h has the last checks.
//
// Wherever a rule is in doubt, it spares the object.
#pragma once

#include <cstdint>

#include "schema/views.h"
#include "tracker/core/entities.h"

namespace shmwarden {

bool IsDue(const Resource& resource);
// The resource must be due.
Cause CauseOf(const Resource& resource);

// On what grounds an object is to go. The weaker they are, the more the gate asks of the kernel.
enum class Grounds : uint8_t {
  kCounted,     // Its program counts its users itself.
  kAskedFor,    // Its program registered it, and we saw the end that it named.
  kPresumed,    // It was only seen, or is to last as long as it has users.
  kUnwitnessed  // Only free locks say that its owner has gone, or it is being cleaned.
};
Grounds GroundsOf(const Resource& resource);

// Whether no program has claimed it, and it is on record only through a run's rules.
bool IsOnlyRuled(const Resource& resource);
// For the claim of a new object that no rule reclaims, and that may have the content of `earlier`.
// If that was kept, spared or saved, `clean` is to hold back from this too. `earlier` may be null.
void InheritGuard(const Resource* earlier, op::Register& claim);
// Whether it is for the next process that tries to create its name.
bool AwaitsNextCreate(const Resource& resource);
// The mark of the `run --fail-on-leak` that counts it, or 0.
uint64_t MarkForLeakCheck(const Resource& resource);

// Whether a directory can be removed with `inner` in it. `outer` is its record, if it has one.
bool GoesAlong(const Resource& inner, const Resource* outer);

// Whether that process, or without one a worker of that job, may keep the object or pass it on.
bool MayGiveUp(const Resource& resource, const Process* process, const Job* job);
// Whether it goes with its creator only because no other process of that job has asked for it yet.
bool FollowsForksIn(const Resource& resource, const Job& job);
// Whether a share from that process gives the resource to its job.
bool MayShare(const Resource& resource, const Process& sharer);
bool IsLeftToJob(const Resource& resource);
// A program that reloads itself makes its objects again, whatever has become of its old workers.
bool GivesWayTo(const Resource& resource, const ProcessKey& creator);

enum class ClaimOutcome : uint8_t {
  kOwn,       // Nobody has a say over the object any more.
  kDisplace,  // The claimant becomes the owner, and the owner an attacher.
  kRenew,     // It is the owner already.
  kAttach,
  kNothing,
  kRefuse,
};
// Whether the resource has an owner, or a dead owner's job or attachers, to stand up for it.
bool IsSpokenFor(const Resource& resource);
// The same, but a doubt does not free it for others, since its owner may never have given it up.
bool IsSpokenForAgainst(const Resource& resource, const Process& claimant);
// `spoken_for` is IsSpokenForAgainst, less what is known of a death that is yet to be applied.
ClaimOutcome JudgeClaim(const Resource& resource, bool spoken_for, const Process& claimant,
                        const op::Register& claim);
Error RefusalOfClaim(const Resource& resource);

// Release 0.1 could store one object under two spellings, each with an owner. The merged record
// must last as long as either would have.
enum class MergeOutcome : uint8_t {
  kEither,    // They end together.
  kJob,       // Their job outlasts both.
  kLastUser,  // One owner stays the owner, and the other becomes an attacher.
  kKeep,      // No one lifetime covers both.
};
MergeOutcome JudgeMerge(const ResourceRow& one, const ResourceRow& other,
                        const Process& others_owner);

// Whether the process may own or hold one more resource.
Status CheckQuota(const Process& process);

// The resource as users see it, without its sizes.
ResourceView ViewOf(const Resource& resource);
JobView ViewOf(const Job& job);
// "a record ... was lost", for people.
std::string_view Explain(Doubt doubt);

// Whether `clean` may take an object that has this record.
bool MayClean(const ResourceView& resource);
// Whether it is on record only because a run that has ended saw it being made. Nobody has asked
// for such a one to stay.
bool IsMerelyLeft(const ResourceView& resource);
// Whether `reap` may end the workers of the job with that id. `job` is null if there is none.
Status CheckReapable(const Job* job, JobId id);

}  // namespace shmwarden
