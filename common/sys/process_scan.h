// Searches /proc. It sees only the processes that this user may examine.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/identity.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

struct User {
  ProcessKey process;
  bool open = false;
  bool writable = false;  // Open for writing.
  bool mapped = false;
};
// Other processes that have the file, or anything under the directory, open or mapped. Those that
// know a directory under another path are found only through the inodes that are `inside` it.
std::vector<User> FindUsers(const std::string& path, const std::set<Inode>& inside = {});

struct TreeMembers {
  std::vector<ProcessKey> found;
  // False while a process is inside exec and has nothing to show, or new ones keep coming.
  bool certain = true;
  std::vector<ProcessKey> closed;  // We may not look into these.
};
// The processes whose environment names the job, as it does under `run --native`.
TreeMembers FindTreeMembers(std::string_view job);
// Those, and the processes that hold a job file of that name, though it may have been deleted.
TreeMembers FindJobHolders(std::string_view job);
bool IsTreeMember(int32_t pid, std::string_view job);

// Whether it runs for this user, or could be a child of one that has since changed its user.
bool MayBeOurUsers(int32_t pid);

// Every process that we can see, by the pid that it has in its own pid namespace. The start time is
// 0 for one in another time namespace, to which it looks different.
std::set<ProcessKey> ListByOwnPids();

// Its HOME when it started, or "".
std::string HomeOf(int32_t pid);
// True also where that cannot be told.
bool SharesOurCgroup(int32_t pid);

}  // namespace shmwarden
