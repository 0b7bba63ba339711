// The hidden files beside a staged copy, and how a copy is kept.
//
// Jobs in several containers share a copy, and each of their trackers would remove it. So a keep
// must be where all of them look: it is a second name for the copy's record, which nobody tracks.
#pragma once

#include <optional>
#include <string>

#include "common/base/result.h"
#include "schema/stage_record.h"

namespace shmwarden {

struct StageFiles {
  explicit StageFiles(const std::string& place);

  std::string record;
  std::string kept;
  std::string draft;  // The copy, until it is whole.
  std::string turn;   // A lock's name.
};

// Nothing unless that is a whole record of this user's.
std::optional<StageRecord> ReadStageRecord(const std::string& path);
// Keeps each staged copy that is at or above `path`.
Status KeepStagedCopiesAround(const std::string& path);
bool IsKeptStagedCopy(const std::string& path, const Identity& identity);

}  // namespace shmwarden
