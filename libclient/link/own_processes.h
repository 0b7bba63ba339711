// Tells the processes that a client starts for shmwarden from the user's own.
#pragma once

#include <string>

namespace shmwarden {

// Both take a process's directory in /proc, and read only what every user may read there.

// A tracker that a client has started, or its supervisor.
bool IsDetachedTracker(const std::string& directory);
bool IsGuardian(const std::string& directory);

}  // namespace shmwarden
