// Runs a tracker as a child, and starts another whenever it is killed or fails one of its own
// checks.
#pragma once

#include <cstdint>
#include <optional>

#include "common/sys/state_dir.h"

namespace shmwarden {

struct ServeOptions {
  StatePlace place;
  std::optional<Duration> idle;  // How long to stay with nothing to watch. Empty: for ever.
  bool detached = false;         // A client has started it. Otherwise its log also goes to stderr.
  // Where the first tracker says how its start went: nothing if well, or else why not.
  int report_fd = -1;
};

// From now on a failed check or an exception ends this process on the spot. Nothing more is
// removed, committed or released, so the next tracker starts from the last state that was sound.
void StopAtFailedChecks();

// Returns the exit status. It is 0 also if another tracker has the scope.
int Supervise(const ServeOptions& options);

}  // namespace shmwarden
