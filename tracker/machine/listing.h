// What has a name in a file system that lives in memory, and how much room it takes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/sys/fd.h"

namespace shmwarden {

struct FreeSpace {
  uint64_t size = 0;
  uint64_t free = 0;
  uint64_t free_inodes = 0;

  uint64_t used() const { return size - free; }
};
FreeSpace FreeSpaceIn(const Fd& directory);
FreeSpace FreeSpaceInShm();
Fd OpenShm();

struct Listing {
  // A top-level name, with all that is under it. A directory that holds other users' files has one
  // more entry for each of them, after its own.
  struct Entry {
    std::string leaf;
    uint32_t uid = 0;
    uint16_t mode = 0;     // Of what has the name.
    bool is_part = false;  // It is one of those further entries.
    uint64_t bytes = 0;
    uint64_t allocated = 0;  // A file with several names counts under the first.
    SystemTime changed;
  };

  uint64_t device = 0;
  FreeSpace space;
  std::vector<Entry> entries;
  std::unordered_map<uint64_t, uint32_t> entry_of_inode;
  // The same for each name of a file but its first.
  std::vector<std::pair<uint64_t, uint32_t>> further_names;
  std::vector<std::string> closed;  // The leaves that are or hold a mount, or what we may not read.
};

// It follows no link and enters no other mount. `progress` gets the number of files so far.
Listing ListVolume(const Fd& directory, const std::function<void(size_t)>& progress = {});

// Whether that top-level entry of /dev/shm is named as shmwarden's own state is.
bool IsNamedAsState(std::string_view leaf);

}  // namespace shmwarden
