// Writes the notes of schema/keep_notes.h, and bounds their number.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/sys/owned_dir.h"
#include "schema/keep_notes.h"

namespace shmwarden {

class KeepNoteWriter {
 public:
  static Result<KeepNoteWriter> Open();

  // REQUIRES: `path` is the entry of /dev/shm that has that leaf, or lies inside it.
  Status Write(const std::string& leaf, const std::string& path) const;
  // Each time that their number has passed a multiple of 1,024, it drops those of objects that have
  // gone, and all but the newest 1,024 of names that are free.
  void Prune() const;

 private:
  KeepNoteWriter(OwnedDir notes, uint64_t device);
  std::vector<std::string> NotesThatStartWith(const std::string& start) const;
  size_t Count() const;
  void PruneInodes() const;
  void PruneLeaves() const;

  OwnedDir notes_;
  KeepNoteNames names_;
  size_t count_at_start_;
};

}  // namespace shmwarden
