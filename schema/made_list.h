// What a run has made inside one directory, so that the directory can be one record and yet go only
// if nothing in it is anyone else's.
//
// The file is a row of 64-bit words. The first is the run's id, and each of the others is a hash of
// one fact and of the run that notes it, so another run's words say nothing. The run's processes
// append to it. A word that is missing makes the directory stay, unless the disk was full and the
// entry is empty.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/owned_dir.h"
#include "schema/model.h"

namespace shmwarden {

class MadeList {
 public:
  static void Start(const OwnedDir& jobs, const Identity& directory, JobId run);
  // Both are paths. The result is false if there is no such list.
  MadeList(const std::string& jobs, std::string directory, JobId run);
  const std::string& directory() const { return directory_; }
  explicit operator bool() const { return static_cast<bool>(file_); }

  // Before a create. That vouches for the name only while the entry is empty, which it still is if
  // its maker is killed before the next word.
  void AddIntent(const std::string& path) const;
  void AddMade(const Identity& entry) const;
  // The run is about to remove or replace that entry, and may have copied its data. So the entry
  // must prove to be the run's own too.
  void AddTaken(const Identity& entry) const;
  // The directory is to stay, whatever else the list says.
  void Spoil() const { AddTaken({}); }
  // It reads the whole list.
  bool HasMade(const Identity& entry) const;

  // Whether its list accounts for all that is, or was, in the directory at `path`.
  static bool AccountsFor(const OwnedDir& jobs, const Identity& directory, const std::string& path);

 private:
  void Add(uint64_t word) const;

  std::string directory_;
  Fd file_;
  JobId run_;
};

}  // namespace shmwarden
