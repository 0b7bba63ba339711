// Reads the notes of schema/keep_notes.h, for those who remove what has no record.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "common/sys/owned_dir.h"

namespace shmwarden {

// The entries of /dev/shm that are kept, hold what is kept, or are where a kept link leads.
class KeptEntries {
 public:
  // From this user's own root, and those others.
  static Result<KeptEntries> Read(const std::vector<OwnedDir>& other_roots);

  // True also of a database's log, and of what gzip or gunzip has made of a kept file.
  bool Cover(const std::string& leaf) const;

 private:
  void AddWithTargets(const std::string& leaf);

  std::unordered_set<std::string> leaves_;
};

}  // namespace shmwarden
