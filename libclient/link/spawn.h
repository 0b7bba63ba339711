// Starts a program without the knowledge of the program that we are in.
#pragma once

#include <string>
#include <vector>

namespace shmwarden {

// What `ps` calls the process that stands between a reaper and its tracker.
inline constexpr const char* kGuardianName = "shmwarden-guard";

// It gets a session of its own, no environment, and `report` as its stderr. It never becomes a
// child that our own `wait` could see, and raises no SIGCHLD. Returns 0 or an errno.
int SpawnDetached(const std::string& program, std::vector<std::string> words, int report);

}  // namespace shmwarden
