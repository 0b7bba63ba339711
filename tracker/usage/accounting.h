// Works out the items of a Usage from what has been gathered.
#pragma once

#include <string>
#include <vector>

#include "tracker/usage/usage.h"

namespace shmwarden {

// Takes in the findings of a search with ExamineHolder.
void SetHolders(Usage& usage, std::vector<Holder> holders);
// The named and the unlinked files of one file system. The holders must be set.
Volume AccountFor(Listing listing, const std::vector<Holder>& holders);
// The unlinked files that `is_wanted` picks, each once.
std::vector<Item> UnlinkedItems(const std::vector<Holder>& holders,
                                const std::function<bool(const HeldFile&)>& is_wanted);
// Fills in `shm`, `elsewhere` and `jobs`. `own_state` is the leaf of our own state directory, if
// that is in /dev/shm under another name than the usual.
void AccountForShm(Usage& usage, Listing listing, const std::string& own_state);

}  // namespace shmwarden
