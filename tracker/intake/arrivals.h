// Tells what has come since a job began, where the job's file or /dev/shm has no birth times.
//
// A worker without the shim writes the same line for a create and an attach, and its attach renews
// every time that an old segment has. So only a listing of /dev/shm from before can tell. One that
// is taken late makes more objects look old, which costs a leak and no more.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "common/base/clock.h"

namespace shmwarden {

class Arrivals {
 public:
  struct Mark {
    uint64_t listing = 0;  // Zero if /dev/shm has birth times, or could not be listed.
    SystemTime time;
  };

  // Stands for this moment. Nothing if it is too soon for another listing, since those must take
  // only a small share of the tracker's time.
  std::optional<Mark> MarkNow();
  // Whether that file is at the top of /dev/shm, and was not there at the mark.
  bool HasComeSince(const Mark& mark, const std::string& path) const;

 private:
  bool TakeListing();

  // By inode: the first of the listings that have all had it.
  std::unordered_map<uint64_t, uint64_t> first_listed_;
  uint64_t listings_ = 0;
  uint64_t device_ = 0;
  SteadyTime next_listing_;
};

}  // namespace shmwarden
