// What is in /dev/shm, whether or not it is tracked.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "common/kinds/kind_ops.h"
#include "schema/queries.h"
#include "schema/views.h"

namespace shmwarden {

struct FreeSpace {
  uint64_t size = 0;
  uint64_t free = 0;
  uint64_t free_inodes = 0;

  uint64_t used() const { return size - free; }
};
FreeSpace FreeSpaceInShm();

struct ShmEntry : ObjectFacts {
  Kind kind = Kind::kNone;
  std::string name;
};
// The object with all that it holds. Nothing if there is none of that kind.
std::optional<ShmEntry> Examine(Kind kind, const std::string& name, bool is_seen = false);
// Whatever is at that path, if it is of any kind.
std::optional<ShmEntry> Examine(const std::string& path);
// The top-level entries that are none of `tracked`, hold none of them, and are not tracker state.
std::vector<ShmEntry> UntrackedEntries(const std::vector<ResourceView>& tracked);

// What this user's trackers in other containers own on the same /dev/shm.
struct Neighbours {
  std::vector<ResourceView> resources;
  bool complete = true;  // False if a scope that may be alive did not answer.
};
Neighbours AskNeighbours();
// What the running trackers of scopes with our own pids have on record. Those are the shared scope
// and the private ones.
std::vector<ResourceView> AskSiblings(const Filter& filter);

// Its path, or for an object that is in no file system its name.
std::string PathOrName(Kind kind, const std::string& name);
// What the catalogue calls it, or "".
std::string_view LabelOf(Kind kind, const std::string& name);
// Whether a resource takes its room from /dev/shm.
bool IsInShm(Kind kind, const std::string& name);

}  // namespace shmwarden
