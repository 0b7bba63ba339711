// Turns the text of a job file into records.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/sys/state_dir.h"
#include "tracker/intake/arrivals.h"
#include "tracker/intake/mount_views.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

struct JobLines {
  // Reads a part of the file, and moves `cursor` past it. An unfinished line waits for its end,
  // unless it is too long to be a line at all.
  static JobLines Read(int fd, uint64_t& cursor, uint64_t size);

  // They point into `text`.
  std::vector<std::string_view> Lines() const;

  std::string text;
  bool has_more = false;
  bool has_hole = false;  // The file's own tracker has freed the room of some lines here.
};

// The file of a job that has no tracker but ours.
struct SoleJobFile {
  const struct statx& facts;
  const StatePlace& place;
  const Arrivals& arrivals;
  std::optional<Arrivals::Mark> first_seen;
};
// Without `sole_file`, a register can only count up: its object may be another tracker's.
void AddLine(Records::Line line, const SoleJobFile* sole_file, const MountViews& views,
             Records& records);

}  // namespace shmwarden
