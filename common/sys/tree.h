// Walks a directory without following a link or crossing a mount.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>

#include "common/base/clock.h"

namespace shmwarden {

// Called for each entry, a directory after its contents. Returns false to stop the walk.
using Visitor = std::function<bool(int parent, const std::string& leaf, const struct statx& facts)>;

// Visits what is inside `leaf`. With `unlock`, first gives the owner full access to each of this
// user's directories, and enters no other user's. Says whether it has visited everything: it has
// not if it was stopped, met a mount, or could not read a directory.
bool WalkTree(int parent, const std::string& leaf, bool unlock, const Visitor& visit);

struct TreeSize {
  uint64_t bytes = 0;
  uint64_t allocated = 0;
  SystemTime changed;  // The last time that anything in it was written.
};
// Of its files. It gives up after `most_entries`, so it may fall short.
TreeSize MeasureTree(int parent, const std::string& leaf, size_t most_entries);

}  // namespace shmwarden
