// The rules of ownership: messages and endings in, resources that are due out.
//
// A resource is due when its lifetime has ended. That is a function of the table alone (IsDue), so
// it needs no row of its own, survives a restart, and is asked again just before each removal. The
// core removes nothing: its caller takes what is due, checks the identity, and reports back.
//
// Wherever a rule is in doubt, it spares the object.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>

#include "common/base/result.h"
#include "schema/message.h"
#include "tracker/core/host.h"
#include "tracker/core/table.h"

namespace shmwarden {

struct Due {
  RowId resource = 0;
  Cause cause = Cause::kOwnerDied;
  int32_t cause_pid = 0;
  int attempts = 0;
};

bool IsDue(const Resource& resource);

class Core {
 public:
  explicit Core(Host& host) : host_(host) {}

  Table& table() { return table_; }
  const Table& table() const { return table_; }
  // Call once, after the table has been restored.
  void Resume();

  // Messages (messages.cc). `time` is when it was sent. REQUIRES: IsChange(message.op), and a
  // register or an adopt has an identity or is expected.
  Status Apply(const ProcessKey& sender, const Message& message, SystemTime time);
  Status Transfer(const ProcessKey& sender, const Message& message, const ProcessKey& to);
  // A line of the job file, from a worker that cannot say who it is or whether it created.
  void ApplyFromWorker(JobId job, const Message& message, bool born_in_job, SystemTime time);
  // The process dropped a record that may have spared something, so all that it could have is.
  void RecordsLost(const ProcessKey& key);
  // Lists an object that another scope had kept.
  void Inherit(const Resource& kept);

  // Endings (endings.cc).
  void ProcessDied(const ProcessKey& key);
  void ImageEnded(const ProcessKey& key, uint64_t image);
  // REQUIRES: the job's file was seen to be free before the journals were last read.
  void JobFileFreed(JobId id);

  // Reclaiming (due.cc).
  bool HasDue() const { return !due_.empty(); }
  size_t CountDue() const { return due_.size(); }
  // Its resource exists, is due and has an identity. Answer with Gone, Requeue or Keep.
  std::optional<Due> NextDue();
  std::optional<Due> DueNow(Resource& resource);
  void Requeue(const Due& due) { due_.push_back(due); }
  void Gone(Resource& resource) { table_.Erase(resource, true); }
  void Keep(Resource& resource, const Process* by = nullptr);
  // Drops the record if its object is gone or replaced, and says so.
  bool DropIfGone(Resource& resource);
  // Takes the identities of expected objects that have appeared.
  void BindExpected();
  // While recovering: nobody was watching after `time`, so what was born later may be a stranger's.
  void SetBlindSince(std::optional<SystemTime> time) { blind_since_ = time; }

 private:
  Process& Enrol(const ProcessKey& key, const Message* join = nullptr);
  void Join(Process& process, const Message& message);
  Result<Resource*> Record(const Process* holder, const Message& message, SystemTime time);
  bool IsSameObject(Resource& resource, const Message& message);
  Status Register(Process& process, const Message& message, SystemTime time);
  Status Claim(Process& process, Resource& resource, const Message& message);
  void Own(Process& process, Job& job, Resource& resource, const Message& message);
  void HandOver(Resource& resource, Process& to, Lifetime lifetime);
  void Attach(Process& process, Resource& resource);
  void Unregister(Process* process, const Job* job, const Message& message);
  void Forget(Process& process, const Message& message);
  void Share(Process& process, const Message& message);
  void CountDown(const Message& message, int32_t pid);

  void EndImage(Process& process);
  void SettleIntent(Process& process);
  void MoveToJob(Process& process, JobId id);
  void SetHold(Process& process, Resource& resource, uint32_t count);

  void QueueIfDue(Resource& resource, int32_t cause_pid);
  bool Bind(Resource& resource);

  Host& host_;
  Table table_;
  std::deque<Due> due_;
  std::set<RowId> expected_;
  std::optional<SystemTime> blind_since_;
};

}  // namespace shmwarden
