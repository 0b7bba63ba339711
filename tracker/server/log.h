// The tracker's log. Before it is opened, and when its disk is full, lines are dropped.
#pragma once

#include <string>
#include <string_view>

namespace shmwarden {

// With `echo`, lines also go to stderr.
void OpenLog(const std::string& path, bool echo);
void LogInfo(std::string_view line);
void LogWarning(std::string_view line);

}  // namespace shmwarden
