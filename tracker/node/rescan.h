// Makes the table agree with /dev/shm again, after a time in which events were not all heard.
#pragma once

#include <functional>

#include "tracker/node/object_table.h"

namespace shmwarden {

// What is on record for that name, or null. It may be of an earlier object.
using Recall = std::function<const NodeObject*(const std::string& name, const Identity& identity)>;

// Fills the table, which must be empty. An object keeps its maker if it still has its name. A
// directory is spared if anything may have come into it since `blind_since`.
void Rescan(const Fd& shm, SystemTime blind_since, const Recall& recall, ObjectTable& table);

// Whether a name has come or gone in that directory, or in any below it, since then. True also if
// that cannot be told. `each` is called for those below it.
bool HasChangedSince(int parent, const std::string& leaf, SystemTime since,
                     const std::function<void(int parent, const std::string& leaf)>& each = {});

}  // namespace shmwarden
