// Gets a job a current copy of its source: the one that is there, or a new one.
#pragma once

#include <cstdint>
#include <string>

#include "tracker/stage/staged_copy.h"

namespace shmwarden {

// Hears how the work goes. An error from GoOn ends it.
class StageWatcher {
 public:
  virtual Status GoOn() = 0;
  virtual void WaitsFor(const std::string& what) = 0;
  virtual void Begins(const Survey& survey) = 0;
  virtual void HasCopied(uint64_t bytes, const Survey& survey) = 0;

 protected:
  ~StageWatcher() = default;
};

// It waits for jobs that use an older copy only if it has `patience`, and for one that copies for
// ever unless it has. A wait that is over fails with kTimedOut.
Result<StagedCopy> Stage(const std::string& source, StagePlace& place,
                         std::optional<Duration> patience, StageWatcher& watcher);
// The copy goes if no other job uses it, or is waiting to.
Status Unstage(StagedCopy& copy, StagePlace& place);

}  // namespace shmwarden
