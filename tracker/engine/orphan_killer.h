// Ends the workers of a job whose main process has gone. Only ever on request.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "tracker/intake/job_files.h"

namespace shmwarden {

class OrphanKiller {
 public:
  OrphanKiller(const Table& table, const JobFiles& job_files)
      : table_(table), job_files_(job_files) {}

  // Sends SIGTERM, and returns to whom.
  std::vector<int32_t> Begin(JobId job);
  // Sends SIGKILL where the time is up.
  void Continue();
  SteadyTime next_deadline() const { return pending_.empty() ? kNever : pending_.front().deadline; }

 private:
  struct Pending {
    JobId job;
    SteadyTime deadline;
    std::set<ProcessKey> workers;
  };

  std::set<ProcessKey> FindWorkers(JobId id);

  const Table& table_;
  const JobFiles& job_files_;
  std::deque<Pending> pending_;
};

}  // namespace shmwarden
