// What each message does.
#include "common/base/text.h"
#include "schema/bounds.h"
#include "tracker/core/core.h"

namespace shmwarden {
namespace {

constexpr uint16_t kStoredFlags = kMade | kFollowsFork | kEndsAtExec | kCounted;

bool MayGiveUp(const Resource& resource, const Process* process, const Job* job) {
  if (resource.owner == nullptr) return false;
  return resource.owner == process || (resource.lifetime == Lifetime::kJob && resource.job == job);
}

Status CheckQuota(const Process& process) {
  if (process.owned.size() + process.holds.size() < limits::kResourcesPerProcess &&
      process.name_bytes < limits::kNameBytesPerProcess) {
    return {};
  }
  return Error{kLimit, Concat("process ", process.key.pid, " is at its limit of ",
                              limits::kResourcesPerProcess, " resources or ",
                              HumanBytes(limits::kNameBytesPerProcess),
                              " of names; remove and unregister some")};
}

}  // namespace

Status Core::Apply(const ProcessKey& sender, const Message& message, SystemTime time) {
  Process& process = Enrol(sender, message.op == Op::kJoin ? &message : nullptr);
  if (message.op == Op::kIntend || (process.intent && message.Has(kMade))) {
    const bool begins = message.op == Op::kIntend && message.kind != Kind::kNone;
    process.intent = begins ? std::optional(message) : std::nullopt;
    table_.Touch(process);
  }
  switch (message.op) {
    case Op::kRegister:
    case Op::kAdopt:
      return Register(process, message, time);
    case Op::kJoin:
      Join(process, message);
      break;
    case Op::kUnregister:
      Unregister(&process, process.job, message);
      break;
    case Op::kForget:
      Forget(process, message);
      break;
    case Op::kShare:
      Share(process, message);
      break;
    case Op::kCountDown:
      CountDown(message, sender.pid);
      break;
    default:
      break;
  }
  return {};
}

Status Core::Transfer(const ProcessKey& sender, const Message& message, const ProcessKey& to) {
  Process& process = Enrol(sender);
  Resource* resource = table_.Find(message.kind, message.name);
  if (resource == nullptr || !IsSameObject(*resource, message) ||
      !MayGiveUp(*resource, &process, process.job)) {
    return Error{kForbidden, Concat("only the owner of ", Describe(message.kind, message.name),
                                    " can transfer it; adopt or register it first")};
  }
  Process& heir = Enrol(to);
  SHMWARDEN_TRY(CheckQuota(heir));
  HandOver(*resource, heir, message.lifetime);
  return {};
}

void Core::ApplyFromWorker(JobId job_id, const Message& message, bool born_in_job,
                           SystemTime time) {
  Job& job = table_.OpenJob(job_id);
  if (message.op == Op::kUnregister) return Unregister(nullptr, &job, message);
  if (message.op == Op::kCountDown) return CountDown(message, 0);

  const Result<Resource*> recorded = Record(job.main, message, time);
  if (!recorded.ok()) return;
  Resource& resource = **recorded;
  if (resource.owner == nullptr && born_in_job) {
    Process& owner = job.main != nullptr ? *job.main
                                         : table_.AddProcess({.key = {MainPid(job_id), 0},
                                                              .command = job.command,
                                                              .job_id = job_id,
                                                              .ending = Ending::kDied});
    // The main process only stands in for the worker, so its exec must not take the object along.
    const auto flags = static_cast<uint16_t>(message.flags | kEndsAtExec);
    Own(owner, job, resource, {.lifetime = Lifetime::kJob, .flags = flags});
  } else if (resource.owner == nullptr && resource.attachers.empty()) {
    table_.Erase(resource, false);
  } else if (resource.Has(kCounted) && message.Has(kCounted)) {
    ++resource.count;
    table_.Touch(resource);
  }
}

void Core::RecordsLost(const ProcessKey& key) {
  Process* process = table_.FindLive(key);
  if (process == nullptr) return;
  for (Resource* resource : process->job->resources.all()) {
    if (MayGiveUp(*resource, process, process->job)) Keep(*resource, process);
  }
}

void Core::Inherit(const Resource& kept) {
  if (table_.Find(kept.kind, kept.name) != nullptr) return;
  ResourceRow row = kept;
  row.id = 0;
  Process& owner = table_.AddProcess({.key = kept.owner->key,
                                      .command = kept.owner->command,
                                      .job_id = kept.job_id,
                                      .ending = Ending::kDied});
  table_.SetOwner(table_.AddResource(std::move(row)), &owner, &table_.OpenJob(kept.job_id));
}

// Finds or makes the record of the message's object.
Result<Resource*> Core::Record(const Process* holder, const Message& message, SystemTime time) {
  if (!message.identity.known() && !message.Has(kExpected)) {
    return Error{kBadRequest, Describe(message.kind, message.name) + " has no identity"};
  }
  Resource* resource = table_.Find(message.kind, message.name);
  const bool same = resource != nullptr && IsSameObject(*resource, message);
  if (resource != nullptr && !same) {
    // Two clients can write their records in the opposite order to their creates.
    if (host_.Identify(resource->kind, resource->name, resource->identity.scheme)
            .Shows(resource->identity)) {
      return Error{kNotFound, Describe(message.kind, message.name) + " has since been replaced"};
    }
    host_.Announce("gone", *resource, nullptr);
    Gone(*resource);
  }
  if (holder != nullptr) {
    const bool charged = same && (resource->owner == holder || (message.role == Role::kAttacher &&
                                                                holder->holds.contains(resource)));
    if (!charged) SHMWARDEN_TRY(CheckQuota(*holder));
  }
  if (same) return resource;

  const bool expected = !message.identity.known();
  resource = &table_.AddResource({.name = message.name,
                                  .origin = message.note,
                                  .identity = message.identity,
                                  .registered = expected ? message.not_before : time,
                                  .kind = message.kind});
  if (expected) expected_.insert(resource->id);
  return resource;
}

bool Core::IsSameObject(Resource& resource, const Message& message) {
  if (!resource.identity.known()) {
    resource.identity = message.identity;
    table_.Touch(resource);
    return true;
  }
  if (resource.identity.scheme == message.identity.scheme) {
    return resource.identity == message.identity;
  }
  const auto is_there = [&](const Identity& identity) {
    return host_.Identify(resource.kind, resource.name, identity.scheme).Shows(identity);
  };
  return is_there(resource.identity) && (!message.identity.known() || is_there(message.identity));
}

Status Core::Register(Process& process, const Message& message, SystemTime time) {
  const Result<Resource*> recorded = Record(&process, message, time);
  SHMWARDEN_TRY(recorded);
  Resource& resource = **recorded;
  if (message.op == Op::kAdopt && resource.owner != nullptr) {
    HandOver(resource, process, message.lifetime);
  } else if (message.role == Role::kAttacher) {
    Attach(process, resource);
  } else {
    return Claim(process, resource, message);
  }
  return {};
}

Status Core::Claim(Process& process, Resource& resource, const Message& message) {
  Process* const rival = resource.owner;
  const bool in_force = rival != nullptr && !resource.kept && !IsDue(resource) &&
                        (resource.lifetime != Lifetime::kCreator || !host_.HasEnded(rival->key));
  if (!in_force || (message.Has(kMade) && !resource.Has(kMade))) {
    if (rival != nullptr && rival != &process && in_force && !rival->ended())
      Attach(*rival, resource);
    Own(process, *process.job, resource, message);
    return {};
  }
  if (rival != &process && !message.Has(kOrAttach) && !message.Has(kMade)) {
    return Error{kAlreadyOwned,
                 Concat(Describe(resource.kind, resource.name), " is owned by ",
                        rival->ended() ? "the job or the attachers of " : "", "process ",
                        rival->key.pid, "; register as an attacher, or adopt it")};
  }
  if (rival != &process) {
    Attach(process, resource);
  } else if (message.lifetime != Lifetime::kDefault && !message.Has(kFollowsFork) &&
             message.lifetime != resource.lifetime) {
    resource.lifetime = message.lifetime;
    table_.Touch(resource);
  }
  if (resource.Has(kCounted) && message.Has(kCounted)) {
    ++resource.count;
    table_.Touch(resource);
  }
  return {};
}

void Core::Own(Process& process, Job& job, Resource& resource, const Message& message) {
  table_.SetOwner(resource, &process, &job);
  table_.SetKept(resource, false);
  resource.lifetime =
      message.lifetime == Lifetime::kDefault ? Lifetime::kCreator : message.lifetime;
  resource.flags = message.flags & kStoredFlags;
  resource.count = message.Has(kCounted) ? 1 : 0;
  host_.Announce("registered", resource, &process);
}

void Core::HandOver(Resource& resource, Process& to, Lifetime lifetime) {
  Process* const from = resource.owner;
  // The old owner may well go on using it, which matters to `last-user`.
  if (from != &to && !from->ended()) table_.SetHold(*from, resource, 1);
  table_.SetOwner(resource, &to, to.job);
  table_.SetKept(resource, false);
  if (lifetime != Lifetime::kDefault) resource.lifetime = lifetime;
  resource.flags = (resource.flags & kCounted) | kMade;
  if (resource.Has(kCounted) && resource.count == 0) resource.count = 1;
  host_.Announce("transferred", resource, &to);
}

void Core::Attach(Process& process, Resource& resource) {
  const auto held = process.holds.find(&resource);
  table_.SetHold(process, resource, held == process.holds.end() ? 1 : held->second + 1);
  host_.Announce("attached", resource, &process);
}

void Core::Unregister(Process* process, const Job* job, const Message& message) {
  Resource* resource = table_.Find(message.kind, message.name);
  if (resource == nullptr) return;
  const bool gives_up = !message.Has(kHoldOnly) && MayGiveUp(*resource, process, job);
  if (!resource->identity.known() && !Bind(*resource)) {
    if (gives_up) table_.Erase(*resource, false);
    return;
  }
  if (DropIfGone(*resource)) return;
  if (message.identity.known() && !IsSameObject(*resource, message)) return;
  if (gives_up) Keep(*resource, process);
  if (process == nullptr) return;
  const auto held = process->holds.find(resource);
  if (held == process->holds.end()) return;
  SetHold(*process, *resource, message.Has(kHoldOnly) ? held->second - 1 : 0);
}

void Core::Forget(Process& process, const Message& message) {
  Resource* resource = table_.Find(message.kind, message.name);
  if (resource == nullptr || resource->owner != &process) return;
  if (resource->attachers.empty()) return table_.Erase(*resource, false);
  table_.SetOwner(*resource, nullptr, nullptr);
  table_.SetKept(*resource, false);
}

void Core::Share(Process& process, const Message& message) {
  const auto share = [&](Resource* resource) {
    if (resource == nullptr || resource->owner != &process || !resource->Has(kFollowsFork) ||
        resource->lifetime != Lifetime::kCreator) {
      return;
    }
    resource->lifetime = Lifetime::kJob;
    table_.Touch(*resource);
  };
  if (message.kind != Kind::kNone) return share(table_.Find(message.kind, message.name));
  for (Resource* resource : process.owned.all()) share(resource);
}

void Core::CountDown(const Message& message, int32_t pid) {
  Resource* resource = table_.Find(message.kind, message.name);
  if (resource == nullptr || !resource->Has(kCounted) || resource->count == 0) return;
  --resource->count;
  table_.Touch(*resource);
  QueueIfDue(*resource, pid);
}

}  // namespace shmwarden
