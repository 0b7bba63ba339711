// Searches /proc. It sees only the processes that this user may examine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/identity.h"

namespace shmwarden {

struct User {
  ProcessKey process;
  bool open = false;
  bool writable = false;  // Open for writing.
  bool mapped = false;
};
// Other processes that have the file, or anything under the directory, open or mapped.
std::vector<User> FindUsers(const std::string& path);

struct TreeMembers {
  std::vector<ProcessKey> found;
  bool certain = true;  // False while a process is inside exec, and has no environment to show.
};
// The processes whose environment names the job, as it does under `run --native`.
TreeMembers FindTreeMembers(std::string_view job);
bool IsTreeMember(int32_t pid, std::string_view job);

// Its HOME when it started, or "".
std::string HomeOf(int32_t pid);
// True also where that cannot be told.
bool SharesOurCgroup(int32_t pid);

}  // namespace shmwarden
