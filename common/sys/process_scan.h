// Searches /proc for the users of a file. It sees only the processes that this user may examine.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/identity.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"
#include "common/sys/process_list.h"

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
// The same for one process.
std::optional<User> FindUseBy(const Listed& process, const std::string& path);
// For an open file that has no path.
std::vector<User> FindUsers(const Fd& file);

}  // namespace shmwarden
