#include "tracker/core/ownership.h"

#include <fmt/format.h>

#include "schema/bounds.h"
#include "schema/related_names.h"
#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

constexpr size_t kRecordsBetweenLooks = 20'000;
constexpr size_t kMostToRecordAsLeft = limits::kResourcesPerProcess / 2;

// The kernel cannot say who holds a System V id, so there a hold is all that shows such a user.
bool NeedsItsHolds(const Resource& resource) {
  return resource.terms.lifetime == Lifetime::kLastUser ||
         (resource.terms.seen && !HasPath(resource.kind));
}

// A journal is a file that anything may have written, so this is a refusal and not a check.
Status RequireIdentity(const ObjectName& object, const Identity& identity) {
  if (identity.known()) return {};
  return Error{kBadRequest, Describe(object) + " has no identity"};
}

}  // namespace

void Ownership::MakeRoomInQuota(const Process& holder) {
  if (++records_since_look_ < kRecordsBetweenLooks || CheckQuota(holder).ok()) return;
  registry_.DropGoneOf(holder);
  // If that has freed nothing, the next look would only stall the other clients.
  if (!CheckQuota(holder).ok()) records_since_look_ = 0;
}

Result<Resource*> Ownership::Record(const Process* holder, Role role,
                                    const Registry::Mention& mention) {
  if (holder != nullptr) MakeRoomInQuota(*holder);
  Result<Resource*> known = registry_.Match(mention);
  SHMWARDEN_TRY(known);
  Resource* resource = *known;
  const bool has_paid =
      holder == nullptr ||
      (resource != nullptr && (resource->owner == holder ||
                               (role == Role::kAttacher && holder->holds.contains(resource))));
  if (const Status fits = has_paid ? Status() : CheckQuota(*holder); !fits.ok()) {
    // A journal's writer never hears of the refusal, and goes on to rely on what it said.
    if (resource != nullptr &&
        (NeedsItsHolds(*resource) || (role == Role::kCreator && resource->terms.counted)))
      sparing_.KeepInDoubt(*resource, Doubt::kRecordLost);
    return fits.error();
  }
  return resource != nullptr ? resource : &registry_.Add(mention);
}

Status Ownership::Register(Process& sender, const op::Register& claim, SystemTime time) {
  if (!claim.expected) SHMWARDEN_TRY(RequireIdentity(claim.object, claim.identity));
  if (IsOrderToGuard(claim)) {
    // It goes by the name alone, since to guard the wrong object is only a leak.
    if (Resource* left = table_.Find(claim.object.kind, claim.object.name))
      rulings_.GuardIfLeft(*left, claim.terms.ruling);
    return {};
  }
  if (claim.terms.ruling.fate != Fate::kLeft) return TakeClaim(sender, claim, time);
  // What is recorded only for its maker's name must not use up the room of what is to be reclaimed.
  if (sender.owned.size() >= kMostToRecordAsLeft) return {};
  // A checkpoint is saved again under its name, and "db-wal" and "notes.gz" are named after theirs.
  op::Register heir = claim;
  InheritGuard(table_.Find(claim.object.kind, claim.object.name), heir);
  for (const std::string& source : SourcesOf(claim.object.name))
    InheritGuard(table_.Find(claim.object.kind, source), heir);
  return TakeClaim(sender, heir, time);
}

Status Ownership::TakeClaim(Process& sender, const op::Register& claim, SystemTime time) {
  const SystemTime since = claim.identity.known() ? time : claim.not_before;
  const Result<Resource*> resource =
      Record(&sender, Role::kCreator, {claim.object, claim.identity, claim.origin, since});
  SHMWARDEN_TRY(resource);
  if (!claim.terms.seen || !claim.terms.ruling) return Claim(sender, **resource, claim);
  TakeRuling(sender, **resource, claim);
  return {};
}

void Ownership::TakeRuling(Process& maker, Resource& resource, const op::Register& claim) {
  if (claim.terms.ruling.fate == Fate::kKept && !claim.made)
    rulings_.SpareDirectoriesAbove(claim.object, Rulings::Which::kAll);
  if (resource.owner == nullptr) {
    Own(maker, claim.run != 0 ? table_.OpenRun(claim.run) : *maker.job, resource, claim);
  } else if (claim.terms.ruling.fate == Fate::kKept) {
    // With this fate it also holds back a directory that it is in.
    resource.terms.ruling.fate = Fate::kKept;
    table_.Touch(resource);
    sparing_.Keep(resource, &maker);
  }
}

Status Ownership::Attach(Process& sender, const op::Attach& attach, SystemTime time) {
  SHMWARDEN_TRY(RequireIdentity(attach.object, attach.identity));
  const Result<Resource*> resource =
      Record(&sender, Role::kAttacher, {attach.object, attach.identity, attach.origin, time});
  SHMWARDEN_TRY(resource);
  AddHold(sender, **resource);
  return {};
}

Status Ownership::Adopt(Process& sender, const op::Adopt& adopt, SystemTime time) {
  SHMWARDEN_TRY(RequireIdentity(adopt.object, adopt.identity));
  const Result<Resource*> resource =
      Record(&sender, Role::kCreator, {adopt.object, adopt.identity, adopt.origin, time});
  SHMWARDEN_TRY(resource);
  const bool was_ours = (*resource)->made && IsSpokenFor(**resource);
  if (!was_ours && sender.key != kProcessOfAnotherScope) listener_.TakenOver(**resource, true);
  if ((*resource)->owner != nullptr && !IsOnlyRuled(**resource)) {
    registry_.Respell(**resource, adopt.object);
    HandOver(**resource, sender, adopt.terms.lifetime);
  } else {
    Own(sender, *sender.job, **resource, {.object = adopt.object, .terms = adopt.terms});
  }
  return {};
}

Status Ownership::Claim(Process& claimant, Resource& resource, const op::Register& claim) {
  // A restarted program claims its old objects, and can be quicker than the news of its death.
  const bool spoken_for =
      IsSpokenForAgainst(resource, claimant) &&
      !(resource.terms.lifetime == Lifetime::kCreator && host_.HasEnded(resource.owner->key));
  switch (JudgeClaim(resource, spoken_for, claimant, claim)) {
    case ClaimOutcome::kDisplace:
      if (resource.owner != &claimant && !resource.owner->ended())
        AddHold(*resource.owner, resource);
      [[fallthrough]];
    case ClaimOutcome::kOwn:
      // What is counted is its pool's own, and a System V id means nothing elsewhere.
      if (!claim.made && !claim.terms.counted && resource.identity.known() &&
          HasPath(resource.kind) && claimant.key != kProcessOfAnotherScope) {
        listener_.TakenOver(resource, false);
      }
      Own(claimant, *claimant.job, resource, claim);
      break;
    case ClaimOutcome::kRenew:
      registry_.Respell(resource, claim.object);
      Renew(resource, claim.terms);
      break;
    case ClaimOutcome::kAttach:
      AddHold(claimant, resource);
      CountUp(resource, claim.terms);
      break;
    case ClaimOutcome::kNothing:
      break;
    case ClaimOutcome::kRefuse:
      // A script makes a file with `mktemp` or `touch`, and then says who is to own it.
      if (!IsLeftToTreeOf(claimant, resource)) return RefusalOfClaim(resource);
      Own(claimant, *claimant.job, resource, claim);
      break;
  }
  return {};
}

bool Ownership::IsLeftToTreeOf(const Process& claimant, const Resource& resource) {
  return resource.terms.lifetime == Lifetime::kJob && resource.job->whole_tree &&
         (resource.owner->ended() || host_.HasEnded(resource.owner->key)) &&
         (claimant.job == resource.job || host_.IsInTree(claimant.key, resource.job_id));
}

void Ownership::Renew(Resource& resource, const Terms& terms) {
  CountUp(resource, terms);
  Terms renewed = resource.terms;
  // A lifetime that follows forks is only the shim's default, and must not undo a share.
  if (terms.lifetime != Lifetime::kDefault && !terms.follows_fork)
    renewed.lifetime = terms.lifetime;
  // Of two claims, the one that outlasts an exec stands. To a job's object, though, the exec is
  // what leaves it with that job.
  if (renewed.lifetime != Lifetime::kJob) renewed.ends_at_exec &= terms.ends_at_exec;
  renewed.seen &= terms.seen;
  if (std::exchange(resource.terms, renewed) == renewed) return;
  table_.Touch(resource);
  sparing_.Count();
}

void Ownership::Own(Process& owner, Job& job, Resource& resource, const op::Register& claim) {
  // Without this claim, an intent that is yet to be settled would give the object to its maker.
  if (resource.owner != nullptr || !claim.made) sparing_.Count();
  registry_.Respell(resource, claim.object);
  table_.SetOwner(resource, &owner, &job);
  table_.SetKept(resource, Stays(claim.terms.ruling.fate));
  resource.terms = claim.terms;
  if (resource.terms.lifetime == Lifetime::kDefault) resource.terms.lifetime = Lifetime::kCreator;
  resource.made = claim.made;
  resource.abandoned = resource.left = false;
  resource.count = claim.terms.counted ? 1 : 0;
  listener_.Announce("registered", resource, &owner);
}

Result<Resource*> Ownership::FindTransferable(const Process& sender, const op::Transfer& transfer) {
  Resource* resource = registry_.Find(transfer.object);
  if (resource != nullptr && registry_.IsSameObject(*resource, transfer.identity) &&
      MayGiveUp(*resource, &sender, sender.job) && !IsOnlyRuled(*resource)) {
    return resource;
  }
  return Error{kForbidden,
               fmt::format("only the owner of {} can transfer it; adopt or register it first",
                           Describe(transfer.object))};
}

Status Ownership::Transfer(Resource& resource, Process& heir, const op::Transfer& transfer) {
  SHMWARDEN_TRY(CheckQuota(heir));
  registry_.Respell(resource, transfer.object);
  HandOver(resource, heir, transfer.lifetime);
  return {};
}

void Ownership::HandOver(Resource& resource, Process& heir, Lifetime lifetime) {
  // The old owner may well go on using it, which matters to `last-user`.
  Process& giver = *resource.owner;
  if (&giver != &heir && !giver.ended()) table_.SetHold(giver, resource, 1);
  table_.SetOwner(resource, &heir, heir.job);
  table_.SetKept(resource, false);
  // What the old owner said of its own forks and execs does not bind the new one.
  resource.terms = {.lifetime = lifetime != Lifetime::kDefault ? lifetime : resource.terms.lifetime,
                    .counted = resource.terms.counted};
  resource.made = true;
  resource.abandoned = resource.left = false;
  sparing_.Count();
  if (resource.terms.counted && resource.count == 0) resource.count = 1;
  listener_.Announce("transferred", resource, &heir);
}

Resource* Ownership::FindToRelease(const ObjectName& object, const Identity& identity) {
  Resource* resource = registry_.RefreshAndFind(object);
  if (resource == nullptr || !registry_.Bind(*resource)) return resource;
  return !identity.known() || registry_.IsSameObject(*resource, identity) ? resource : nullptr;
}

void Ownership::Unregister(Process* sender, const Job& job, const op::Unregister& unregister,
                           Attaches attaches) {
  // A sender in a sandbox, or outside ours, may have an identity that we cannot check. To keep the
  // wrong object is only a leak.
  const Resource* named = table_.Find(unregister.object.kind, unregister.object.name);
  const bool goes_by_name = unregister.reclaim_with == 0 && named != nullptr &&
                            named->identity.known() &&
                            named->identity.scheme != unregister.identity.scheme;
  Resource* resource =
      FindToRelease(unregister.object, goes_by_name ? Identity() : unregister.identity);
  if (resource == nullptr) return KeepUnrecorded(unregister);
  // With no attach to take back, a worker can only mean what the stock tracker takes it to.
  const bool has_not_attached =
      attaches == Attaches::kOnRecord && (sender == nullptr || HoldCount(*sender, *resource) == 0);
  const bool is_workers_keep =
      has_not_attached && (FollowsForksIn(*resource, job) || IsOnlyRuled(*resource));
  if (is_workers_keep || MayGiveUp(*resource, sender, &job)) {
    // Of an object that never came there is nothing to keep.
    if (!resource->identity.known()) {
      sparing_.Count();
      return table_.Erase(*resource, false);
    }
    if (unregister.reclaim_with != 0) {
      rulings_.ReclaimAnyway(*resource, unregister.reclaim_with);
    } else {
      sparing_.Keep(*resource, sender);
      rulings_.SpareDirectoriesAbove(resource->object(), Rulings::Which::kListed);
    }
  }
  if (sender != nullptr && HoldCount(*sender, *resource) > 0) LowerHold(*sender, *resource, 0);
}

void Ownership::KeepUnrecorded(const op::Unregister& unregister) {
  const ObjectName& object = unregister.object;
  if (IsNamedByPath(object.kind) && unregister.reclaim_with == 0 &&
      host_.Identify(object.kind, object.name, {}).presence != Lookup::kGone) {
    rulings_.SpareDirectoriesAbove(object, Rulings::Which::kAll);
  }
}

void Ownership::Detach(Process& sender, const op::Detach& detach) {
  Resource* named = detach.removed ? table_.Find(detach.object.kind, detach.object.name) : nullptr;
  // To look for a name that has gone would cost more than all else about a short-lived object.
  if (named != nullptr && named->owner == &sender && named->made &&
      (!detach.identity.known() || detach.identity == named->identity)) {
    return registry_.Drop(*named);
  }
  Resource* resource = FindToRelease(detach.object, detach.identity);
  const uint32_t count = resource != nullptr ? HoldCount(sender, *resource) : 0;
  if (count > 0) LowerHold(sender, *resource, count - 1);
}

void Ownership::Forget(const Process& sender, const op::Forget& forget) {
  Resource* resource = registry_.Find(forget.object);
  if (resource == nullptr || resource->owner != &sender) return;
  sparing_.Count();
  if (resource->attachers.empty()) return table_.Erase(*resource, false);
  table_.SetOwner(*resource, nullptr, nullptr);
  table_.SetKept(*resource, false);
}

void Ownership::CountUp(Resource& resource, const Terms& terms) {
  if (!resource.terms.counted || !terms.counted) return;
  ++resource.count;
  table_.Touch(resource);
  sparing_.Count();
}

void Ownership::CountDown(int32_t sender_pid, const op::CountDown& count_down) {
  Resource* resource = registry_.Find(count_down.object);
  if (resource == nullptr || !resource->terms.counted || resource->count == 0) return;
  --resource->count;
  table_.Touch(*resource);
  due_.AddIfDue(*resource, sender_pid);
}

void Ownership::RegisterForJob(Job& job, const op::Register& claim, bool born_in_job,
                               SystemTime time) {
  if (!claim.identity.known()) return;
  const Result<Resource*> recorded =
      Record(job.main, Role::kCreator, {claim.object, claim.identity, claim.origin, time});
  if (!recorded.ok()) return;
  Resource& resource = **recorded;
  // The preload library may have seen the create, and cannot know that it was to be registered.
  const bool is_unclaimed =
      born_in_job && IsOnlyRuled(resource) && resource.terms.ruling.fate != Fate::kKept;
  if (resource.owner != nullptr && !is_unclaimed) return CountUp(resource, claim.terms);
  if (born_in_job) {
    Process& owner =
        job.main != nullptr ? *job.main : AddDeadOwner({MainPid(job.id), 0}, job.command, job.id);
    // The main process only stands in for the worker, so its exec must not take the object along.
    const Terms terms{
        .lifetime = Lifetime::kJob, .ends_at_exec = true, .counted = claim.terms.counted};
    Own(owner, job, resource, {.object = claim.object, .terms = terms});
  } else if (resource.attachers.empty()) {
    table_.Erase(resource, false);
  }
}

void Ownership::SettleIntent(Process& process) {
  if (!process.intent) return;
  const op::Intend intent = *std::exchange(process.intent, std::nullopt);
  table_.Touch(process);
  const std::optional<Host::Found> found = host_.FindIntended(intent, process.key.pid);
  if (!found) return;
  op::Register claim{{intent.object.kind, found->name}, found->identity, intent.terms, true};
  // An object that is still empty is of no use to the rest of its job.
  if (!intent.identity.known()) claim.terms.lifetime = Lifetime::kCreator;
  const Result<Resource*> resource = Record(
      nullptr, Role::kCreator, {claim.object, claim.identity, intent.origin, intent.not_before});
  if (!resource.ok() || (*resource)->owner != nullptr) return;
  Own(process, *process.job, **resource, claim);
  if (process.intent_in_doubt) sparing_.KeepInDoubt(**resource, Doubt::kRecordLost);
}

void Ownership::AddHold(Process& process, Resource& resource) {
  table_.SetHold(process, resource, HoldCount(process, resource) + 1);
  if (NeedsItsHolds(resource)) sparing_.Count();
  listener_.Announce("attached", resource, &process);
}

void Ownership::LowerHold(Process& process, Resource& resource, uint32_t count) {
  table_.SetHold(process, resource, count);
  if (resource.owner == nullptr && resource.attachers.empty()) return table_.Erase(resource, false);
  due_.AddIfDue(resource, process.key.pid);
}

void Ownership::DropHolds(Process& process) {
  while (!process.holds.empty()) LowerHold(process, *process.holds.begin()->first, 0);
}

void Ownership::Inherit(const Resource& theirs) {
  SHMWARDEN_CHECK(theirs.identity.known() && (theirs.kept || IsDue(theirs)));
  const Result<Resource*> recorded =
      Record(nullptr, Role::kCreator,
             {theirs.object(), theirs.identity, theirs.origin, theirs.registered});
  if (!recorded.ok()) return;
  Resource& resource = **recorded;
  // An owner of our own decides. An earlier sweep's doubt gives way to what this one has found, and
  // so does its verdict if this one spares the object.
  const bool gives_way = resource.doubt == Doubt::kOwnerOutOfSight ||
                         (resource.abandoned && !resource.kept && theirs.kept);
  if (resource.owner != nullptr && !gives_way) return;
  // A job can reach into a container, and then it is ours to say when it has ended.
  const Job* known = table_.FindJob(theirs.job_id);
  const bool job_goes_on = known != nullptr && !known->ended;
  // One owner's resources mostly come in a row, and can share its stand-in.
  Process* last = table_.FindProcess(last_stand_in_);
  const bool is_same =
      last != nullptr && last->key == theirs.owner->key && last->job_id == theirs.job_id;
  Process& owner =
      is_same ? *last : AddDeadOwner(theirs.owner->key, theirs.owner->command, theirs.job_id);
  owner.placement = theirs.owner->placement;
  last_stand_in_ = owner.id;
  table_.SetOwner(resource, &owner, &table_.OpenJob(theirs.job_id));
  table_.SetKept(resource, theirs.kept, theirs.doubt);
  resource.terms = theirs.terms;
  resource.count = theirs.count;
  resource.abandoned = true;
  if (!job_goes_on) table_.End(*resource.job);
  due_.AddIfDue(resource, owner.key.pid);
}

Process& Ownership::AddDeadOwner(const ProcessKey& key, const std::string& command, JobId job) {
  return table_.AddProcess(
      {.key = key, .command = command, .job_id = job, .ending = Ending::kDied});
}

}  // namespace shmwarden
