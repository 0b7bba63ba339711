// A tracker is an orphan, so it passes to pid 1 or to a subreaper. That may be a user's program
// which waits for all of its children, and would now wait for us.
#pragma once

namespace shmwarden {

// Whether the process that our supervisor has passed to waits, and for nobody but trackers.
bool HoldsUpItsReaper();

}  // namespace shmwarden
