// The tracker of one scope.
//
// Its safety rests on the order of a turn. Endings are noted first, then every socket and journal
// is read, and only then are those endings applied. So all that a process said, and all that anyone
// said before it ended, counts before anything is removed on its account.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schema/views.h"
#include "tracker/os/process_watch.h"
#include "tracker/server/connections.h"
#include "tracker/server/event_loop.h"
#include "tracker/server/file_events.h"
#include "tracker/server/instance_lock.h"
#include "tracker/server/ledger.h"
#include "tracker/server/reaper.h"
#include "tracker/server/reclaimer.h"
#include "tracker/server/supervisor.h"
#include "tracker/server/system_host.h"

namespace shmwarden {

class Tracker final : private SystemHost {
 public:
  // REQUIRES: `instance_lock` has been taken.
  Tracker(const ServeOptions& options, InstanceLock& instance_lock, size_t descriptors);

  // Life cycle (life_cycle.cc).
  Status Open();
  void Run();

 private:
  struct Endings {
    std::vector<ProcessKey> deaths;
    std::vector<journal::FileName> execs;
    std::vector<JobId> jobs;
    bool empty() const { return deaths.empty() && execs.empty() && jobs.empty(); }
  };

  void Tick();
  void PruneGone();
  void RemoveUnfinishedFiles();
  void RestoreDirectory();
  bool HasNothingToWatch() const;
  bool IsDrained() const;
  bool IsDone();
  void ExitIfDone();

  // The turn (turn.cc).
  void Turn();
  void CatchUp();
  Endings NoteEndings(bool asked);
  bool JobHasEnded(const Job& job);
  void ApplyEndings(const Endings& endings);
  Duration TimeToNextTurn() const;

  // Requests (requests.cc).
  void Handle(Connection& client, int32_t writer, const Result<std::string_view>& line);
  Result<ProcessKey> WriterOf(Connection& client, int32_t pid);
  Status ApplyChange(Connection& client, int32_t writer, Request& request);

  // Queries (queries.cc).
  void AnswerQueries(Connection& client, size_t leave);
  Status Answer(Connection& client, const Request& request, JsonWriter& json,
                const std::string& line);
  StatusView CurrentStatus() const;
  Result<bool> Settle(const ObjectName& message);
  Result<bool> Clean(const op::Clean& clean);
  Result<std::vector<int32_t>> Reap(JobId id);

  // What the core asks (tracker.cc).
  bool HasEnded(const ProcessKey& process) override;
  std::string CommandOf(const ProcessKey& process) override;
  void Watch(const ProcessKey& process) override { watch_.Add(process); }
  void KillOrphans(JobId job) override { orphaned_.push_back(job); }
  void Announce(std::string_view event, const Resource& resource, const Process* by) override;
  void Broadcast(const EventView& event);

  const Table& table() const { return ledger_.core.table(); }

  const ServeOptions options_;
  InstanceLock& instance_lock_;
  ProcessWatch watch_;
  Ledger ledger_;
  FileEvents file_events_;
  Connections connections_;
  Reclaimer reclaimer_;
  Reaper reaper_;
  EventLoop loop_;

  const SystemTime started_;
  SteadyTime busy_at_;
  uint64_t ticks_ = 0;
  RowId pruned_to_ = 0;
  std::vector<JobId> orphaned_;
  int job_looks_ = 1;  // How many more turns should probe the files of jobs without members.
  SteadyTime polled_at_;
  std::optional<SteadyTime> restore_at_;
  bool unsettled_ = false;  // The last turn left endings for the next.
  bool recovering_ = true;
  bool draining_ = false;
  bool stopping_ = false;
};

}  // namespace shmwarden
