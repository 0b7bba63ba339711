// Ends the workers of a job whose main process has gone. Only ever on request.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "tracker/server/ledger.h"

namespace shmwarden {

class Reaper {
 public:
  explicit Reaper(Ledger& ledger) : ledger_(ledger) {}

  // Sends SIGTERM, and returns to whom.
  std::vector<int32_t> Begin(JobId job);
  // Sends SIGKILL where the time is up.
  void Continue();
  std::optional<SteadyTime> next_deadline() const;

 private:
  struct Pending {
    JobId job;
    SteadyTime deadline;
    std::set<ProcessKey> workers;
  };

  std::set<ProcessKey> FindWorkers(JobId id);

  Ledger& ledger_;
  std::deque<Pending> pending_;
};

}  // namespace shmwarden
