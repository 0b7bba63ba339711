// `run --fail-on-leak`.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/fd.h"

namespace shmwarden {

class LeakCheck {
 public:
  // Marks the programs that are started from now on, through the environment.
  LeakCheck();
  ~LeakCheck();
  LeakCheck(const LeakCheck&) = delete;
  LeakCheck& operator=(const LeakCheck&) = delete;

  // Names what they have left, and says whether the check has failed.
  bool Report() const;
  // If none of them had a way to report to us, their silence proves nothing.
  void WarnIfBlind() const;

 private:
  uint64_t mark_;
  std::string blind_mark_;
  Fd blind_lock_;
};

}  // namespace shmwarden
