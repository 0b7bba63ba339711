// What `shmwarden keep` has asked for, in a form that outlasts a rename and a new save.
//
// A tracker's record is of one object under one name, and goes when either changes. `clean` would
// then take a checkpoint for a stranger's leftover. So the directory ROOT/kept, beside the scopes,
// has two notes for each keep in /dev/shm:
//
//   DEVICE-inode-NUMBER   for the object, wherever it is moved on that file system
//   DEVICE-name-HASH      for whatever has its top-level name, which is the note's text
//
// A note only ever spares, so one that is out of date costs a leak at worst.
#pragma once

#include <string>
#include <unordered_set>

#include "common/sys/owned_dir.h"
#include "tracker/machine/listing.h"

namespace shmwarden {

// REQUIRES: `path` is the entry of /dev/shm that has that leaf, or lies inside it.
Status WriteKeepNotes(const OwnedDir& root, const std::string& leaf, const std::string& path);
// Once there are many, it drops those that are about nothing that exists.
void PruneKeepNotes(const OwnedDir& root);

// The entries of /dev/shm that notes speak for.
class KeptEntries {
 public:
  // The listing is of /dev/shm.
  Status AddNotesIn(const OwnedDir& root, const Listing& listing);
  // A database's log is kept with it.
  bool Cover(const std::string& leaf) const;

 private:
  std::unordered_set<std::string> leaves_;
};

}  // namespace shmwarden
