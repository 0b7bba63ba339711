// Carries out each change to who owns or holds a resource. rules.h decides, and this class acts.
#pragma once

#include <cstdint>

#include "tracker/core/due_queue.h"
#include "tracker/core/registry.h"
#include "tracker/core/rulings.h"
#include "tracker/core/sparing.h"

namespace shmwarden {

// Those of whoever unregisters. A worker that speaks through its job's file has told us of none.
enum class Attaches : uint8_t { kOnRecord, kUnseen };

class Ownership {
 public:
  Ownership(Table& table, Registry& registry, DueQueue& due, Sparing& sparing, Rulings& rulings,
            Host& host, Listener& listener)
      : table_(table),
        registry_(registry),
        due_(due),
        sparing_(sparing),
        rulings_(rulings),
        host_(host),
        listener_(listener) {}

  // `time` is when the change was sent.
  Status Register(Process& sender, const op::Register& claim, SystemTime time);
  Status Attach(Process& sender, const op::Attach& attach, SystemTime time);
  Status Adopt(Process& sender, const op::Adopt& adopt, SystemTime time);
  // The resource, if the sender may transfer it.
  Result<Resource*> FindTransferable(const Process& sender, const op::Transfer& transfer);
  Status Transfer(Resource& resource, Process& heir, const op::Transfer& transfer);
  // Without a sender, it comes from some worker of that job.
  void Unregister(Process* sender, const Job& job, const op::Unregister& unregister,
                  Attaches attaches);
  void Detach(Process& sender, const op::Detach& detach);
  void Forget(const Process& sender, const op::Forget& forget);
  void CountDown(int32_t sender_pid, const op::CountDown& count_down);

  // A register from a worker without the shim. It counts as a create if the object was born in the
  // job and has no owner.
  void RegisterForJob(Job& job, const op::Register& claim, bool born_in_job, SystemTime time);
  // The process is ending inside a create. If the object came to be, it is registered after the
  // fact.
  void SettleIntent(Process& process);
  void DropHolds(Process& process);
  // Takes over the record of another scope, where the object was kept or has fallen due.
  void Inherit(const Resource& theirs);

 private:
  // Finds or makes the record. `holder` is charged for it, unless it has paid before.
  Result<Resource*> Record(const Process* holder, Role role, const Registry::Mention& mention);
  // A process at its limit may only have left records of objects that others have removed.
  void MakeRoomInQuota(const Process& holder);
  // The record of the object that an unregister means, if that is still there.
  Resource* FindToRelease(const ObjectName& object, const Identity& identity);
  // What is inside a seen directory has no record of its own.
  void KeepUnrecorded(const op::Unregister& unregister);
  Status Claim(Process& claimant, Resource& resource, const op::Register& claim);
  Status TakeClaim(Process& sender, const op::Register& claim, SystemTime time);
  // For a claim that its program never made.
  void TakeRuling(Process& maker, Resource& resource, const op::Register& claim);
  // Whether `run --native` holds it only for want of an owner, and the claimant is of that run.
  bool IsLeftToTreeOf(const Process& claimant, const Resource& resource);
  void Renew(Resource& resource, const Terms& terms);
  void Own(Process& owner, Job& job, Resource& resource, const op::Register& claim);
  void HandOver(Resource& resource, Process& heir, Lifetime lifetime);
  void CountUp(Resource& resource, const Terms& terms);
  void AddHold(Process& process, Resource& resource);
  void LowerHold(Process& process, Resource& resource, uint32_t count);
  // A dead process that stands in as the owner of a job's resource.
  Process& AddDeadOwner(const ProcessKey& key, const std::string& command, JobId job);

  Table& table_;
  Registry& registry_;
  DueQueue& due_;
  Sparing& sparing_;
  Rulings& rulings_;
  Host& host_;
  Listener& listener_;
  RowId last_stand_in_ = 0;
  size_t records_since_look_ = SIZE_MAX / 2;
};

}  // namespace shmwarden
