// Carries out each change to who owns or holds a resource. rules.h decides, and this class acts.
#pragma once

#include <cstdint>

#include "tracker/core/due_queue.h"
#include "tracker/core/registry.h"

namespace shmwarden {

class Ownership {
 public:
  Ownership(Table& table, Registry& registry, DueQueue& due, Host& host, Listener& listener)
      : table_(table), registry_(registry), due_(due), host_(host), listener_(listener) {}

  // `time` is when the change was sent.
  Status Register(Process& sender, const op::Register& claim, SystemTime time);
  Status Attach(Process& sender, const op::Attach& attach, SystemTime time);
  Status Adopt(Process& sender, const op::Adopt& adopt, SystemTime time);
  // The resource, if the sender may transfer it.
  Result<Resource*> FindTransferable(const Process& sender, const op::Transfer& transfer);
  Status Transfer(Resource& resource, Process& heir, const op::Transfer& transfer);
  // Without a sender, it comes from some worker of that job.
  void Unregister(Process* sender, const Job& job, const op::Unregister& unregister);
  void Detach(Process& sender, const op::Detach& detach);
  void Forget(const Process& sender, const op::Forget& forget);
  void Share(const Process& sender, const op::Share& share);
  void ShareAll(const Process& sender);
  void CountDown(int32_t sender_pid, const op::CountDown& count_down);

  // A register from a worker without the shim. It counts as a create if the object was born in the
  // job and has no owner.
  void RegisterForJob(Job& job, const op::Register& claim, bool born_in_job, SystemTime time);
  // The process is ending inside a create. If the object came to be, it is registered after the
  // fact.
  void SettleIntent(Process& process);
  void DropHolds(Process& process);
  void Keep(Resource& resource, const Process* by);
  // Keeps every object that a record which the process has lost might have spared.
  void KeepAllInReach(const Process& process);
  // Lists an object that another scope had kept.
  void Inherit(const Resource& kept);

 private:
  // Finds or makes the record. `holder` is charged for it, unless it has paid before.
  Result<Resource*> Record(const Process* holder, Role role, const Registry::Mention& mention);
  // The record of the object that an unregister means, if that is still there.
  Resource* FindToRelease(const ObjectName& object, const Identity& identity);
  Status Claim(Process& claimant, Resource& resource, const op::Register& claim);
  // Whether `run --native` holds it only for want of an owner, and the claimant is of that run.
  bool IsLeftToTreeOf(const Process& claimant, const Resource& resource);
  void Renew(Resource& resource, const Terms& terms);
  void Own(Process& owner, Job& job, Resource& resource, const op::Register& claim);
  void HandOver(Resource& resource, Process& heir, Lifetime lifetime);
  void GiveToJob(Resource& resource, const Process& sharer);
  void CountUp(Resource& resource, const Terms& terms);
  void AddHold(Process& process, Resource& resource);
  void LowerHold(Process& process, Resource& resource, uint32_t count);
  // A dead process that stands in as the owner of a job's resource.
  Process& AddDeadOwner(const ProcessKey& key, const std::string& command, JobId job);

  Table& table_;
  Registry& registry_;
  DueQueue& due_;
  Host& host_;
  Listener& listener_;
};

}  // namespace shmwarden
