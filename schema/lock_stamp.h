// What a lock file says of its holder: a first line that names the format, then "KEY VALUE" lines.
// Readers skip keys that they do not know.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/model.h"

namespace shmwarden {

struct LockStamp {
  std::string host;
  std::string machine;
  std::string boot;
  uint64_t pid_namespace = 0;
  uint64_t time_namespace = 0;
  ProcessKey process;
  std::string command;

  bool operator==(const LockStamp&) const = default;
};

std::string ToText(const LockStamp& stamp);
// Nothing for a file that is not a whole stamp of a known format.
std::optional<LockStamp> ParseLockStamp(std::string_view text);

}  // namespace shmwarden
