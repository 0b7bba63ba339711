// Follows one process of each plain run. Such a run has no members whose deaths would wake the
// tracker, and while its lock is free, only a search of all of /proc could show that it lives.
#pragma once

#include <map>

#include "tracker/intake/process_watch.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class RunWatch {
 public:
  explicit RunWatch(ProcessWatch& processes) : processes_(processes) {}

  // `is_held` says whether anyone holds the lock of its file.
  bool IsKnownToLive(JobId run, bool is_held, Endings& endings);
  // A search has found that process, while the lock was free.
  void Follow(JobId run, const ProcessKey& process);
  void ForgetEnded(const Table& table);

 private:
  struct Followed {
    std::optional<ProcessKey> process;
    SteadyTime found_at;
  };

  ProcessWatch& processes_;
  std::map<JobId, Followed> runs_;
};

}  // namespace shmwarden
