// Decides when the end of a plain run is worth a search of all of /proc.
//
// Such a run has no members whose deaths would wake the tracker. Its lock is held by each process
// that has the preload library, but not inside an exec, so a free lock does not prove its end.
#pragma once

#include <cstdint>
#include <map>

#include "tracker/intake/process_watch.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class RunWatch {
 public:
  enum class Standing : uint8_t { kLives, kMustBeSearchedFor, kHasEnded };

  explicit RunWatch(ProcessWatch& processes) : processes_(processes) {}

  // `is_held` says whether anyone holds the lock of its file.
  Standing Look(const Job& run, bool is_held, Endings& endings);
  // The run lasts at least as long as that process.
  void Follow(JobId run, const ProcessKey& process);
  void ForgetEnded(const Table& table);

 private:
  struct Watched {
    std::optional<SteadyTime> free_since;
    std::optional<ProcessKey> survivor;
  };

  ProcessWatch& processes_;
  std::map<JobId, Watched> runs_;
};

}  // namespace shmwarden
