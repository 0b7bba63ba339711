// Searches /proc for the processes of a job that the tracker has not heard from.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/identity.h"

namespace shmwarden {

struct TreeMembers {
  std::vector<ProcessKey> found;
  // False while a process is inside exec and has nothing to show, or new ones keep coming.
  bool certain = true;
  std::vector<ProcessKey> closed;  // We may not look into these.
};
// The processes whose environment names the job, as it does for a run.
TreeMembers FindTreeMembers(std::string_view job);
// Those, and the processes that hold a job file of that name, though it may have been deleted.
TreeMembers FindJobHolders(std::string_view job);
// The processes whose environment has that "NAME=VALUE".
TreeMembers FindByEnvironment(std::string_view entry);
bool IsTreeMember(int32_t pid, std::string_view job);

}  // namespace shmwarden
