// What a lock file says of its holder: a first line that names the format, then "KEY VALUE" lines.
// Readers skip keys that they do not know.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/model.h"

namespace shmwarden {

// What a waiter waits for: a slot below `slots`, in each of `count` of these locks.
struct Wish {
  std::vector<uint64_t> locks;  // Each is the Hash of a slot's file name without its number.
  int slots = 0;
  int count = 0;

  bool operator==(const Wish&) const = default;
};

struct LockStamp {
  std::string host;
  std::string machine;
  std::string boot;
  uint64_t pid_namespace = 0;
  uint64_t time_namespace = 0;
  ProcessKey process;
  std::string command;
  // The file's device, if the holder has a kernel lock on the file. Through a mount with another
  // device, that lock may not show.
  std::optional<uint64_t> locked_on = {};
  Wish wish = {};  // Only in a waiter's ticket.

  bool is_ticket() const { return !wish.locks.empty(); }
  bool operator==(const LockStamp&) const = default;
};

std::string ToText(const LockStamp& stamp);
// Nothing for a file that is not a whole stamp of a known format.
std::optional<LockStamp> ParseLockStamp(std::string_view text);

}  // namespace shmwarden
