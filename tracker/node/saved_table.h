// The table on file, so that a node that is restarted still knows the makers.
//
// The file is lines of JSON. The first has the format's number and the time up to which the rest
// is whole. Each other has a maker, its cgroups, and a hash of the name and the identity of each of
// its objects. It is written anew each time, and what does not fit in a sixty-fourth of /dev/shm is
// left out. An object that it lacks has an unknown maker after a restart, and so stays.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "common/sys/owned_dir.h"
#include "tracker/node/object_table.h"

namespace shmwarden {

Status SaveTable(const ObjectTable& table, SystemTime whole_until, const OwnedDir& directory);

class SavedTable {
 public:
  // It is empty if there is no file, or none that means the same here.
  SavedTable(const OwnedDir& directory, JobCgroups& cgroups);

  const NodeObject* Recall(const std::string& name, const Identity& identity);
  SystemTime whole_until() const { return whole_until_; }

 private:
  SystemTime whole_until_;
  std::unordered_map<uint64_t, NodeObject> objects_;
};

}  // namespace shmwarden
