// Gathers all that goes into a Usage. The processes, the files and the trackers are looked at side
// by side.
#pragma once

#include "tracker/cli/records.h"
#include "tracker/usage/usage.h"

namespace shmwarden {

struct MeasureOptions {
  RecordQuery records{.brief = true};
  bool all_users = false;
  bool idle_users_too = false;  // Also ask those who have nothing in /dev/shm but their state.
  bool all_volumes = false;
  bool shows_progress = true;
};

// A tracker that does not answer leaves its `failure` in the result, since a full /dev/shm must be
// explained all the same.
Usage Measure(const MeasureOptions& options);

}  // namespace shmwarden
