// A tracker is an orphan, so it passes to pid 1 or to a subreaper. That may be a user's program
// which waits for all of its children, and would now wait for us.
#pragma once

namespace shmwarden {

// Whether the process that our supervisor has passed to has no children but trackers, and waits.
// One that polls cannot be caught at it, so a tracker that `is_idle` presumes it of any subreaper.
bool HoldsUpItsReaper(bool is_idle);

}  // namespace shmwarden
