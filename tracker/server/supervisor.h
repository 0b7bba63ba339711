// Runs a tracker as a child, and starts another whenever it is killed.
#pragma once

#include <cstdint>
#include <optional>

#include "common/sys/state_dir.h"

namespace shmwarden {

struct ServeOptions {
  StateDir dir;
  std::optional<Duration> idle;  // How long to stay with nothing to watch. Empty: for ever.
  bool echo_log = false;
  // Where the first tracker says how its start went: nothing if well, or else why not.
  int report_fd = -1;
};

// Returns the exit status. It is 0 also if another tracker has the scope.
int Supervise(const ServeOptions& options);

}  // namespace shmwarden
