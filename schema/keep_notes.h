// What `shmwarden keep` has asked for, in a form that outlasts a rename and a new save.
//
// A tracker's record is of one object under one name, and goes when either changes. `clean` and the
// node would then take a checkpoint for a leftover. So the directory ROOT/kept, beside the scopes,
// has two notes for each keep in /dev/shm. A note is a link, and VOLUME is BOOT_ID-DEVICE.
//
//   VOLUME-inode-NUMBER   for the object, wherever it is moved on that file system
//   VOLUME-name-HASH      for whatever has its top-level name, which is the note's text
//
// A note only ever spares, so one that is out of date costs a leak at worst.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/text.h"
#include "common/sys/process.h"

namespace shmwarden {

inline constexpr const char* kKeepNotesDirectory = "kept";

// The names of the notes about one file system. A root on disk can hold those of other machines.
class KeepNoteNames {
 public:
  explicit KeepNoteNames(uint64_t device) : volume_(Concat(BootId(), '-', device)) {}

  std::string StartForInodes() const { return volume_ + "-inode-"; }
  std::string StartForLeaves() const { return volume_ + "-name-"; }
  std::string ForInode(uint64_t inode) const { return Concat(StartForInodes(), inode); }
  std::string ForLeaf(const std::string& leaf) const { return StartForLeaves() + Hex(Hash(leaf)); }

 private:
  std::string volume_;
};

}  // namespace shmwarden
