// What is in /dev/shm, whether or not it is tracked.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "schema/views.h"

namespace shmwarden {

struct FreeSpace {
  uint64_t size = 0;
  uint64_t free = 0;
  uint64_t free_inodes = 0;

  uint64_t used() const { return size - free; }
};
FreeSpace FreeSpaceInShm();

struct ShmEntry {
  Kind kind = Kind::kNone;
  std::string name;
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  uint32_t uid = 0;
  SystemTime changed;  // The last time that it, or anything in it, was made or written.
};
// A file or a directory. Nothing for anything else.
std::optional<ShmEntry> Examine(const std::string& path);
// The top-level entries that are none of `tracked`, hold none of them, and are not tracker state.
std::vector<ShmEntry> UntrackedEntries(const std::vector<ResourceView>& tracked);

// What this user's trackers in other containers own on the same /dev/shm.
struct Neighbours {
  std::vector<ResourceView> resources;
  bool complete = true;  // False if a scope that may be alive did not answer.
};
Neighbours AskNeighbours();

// Whether a resource takes its room from /dev/shm.
bool IsInShm(Kind kind, const std::string& name);

}  // namespace shmwarden
