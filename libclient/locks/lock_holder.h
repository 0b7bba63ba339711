// Who holds a lock file, and whether that process is provably dead.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schema/lock_stamp.h"

namespace shmwarden {

struct LockHolder {
  enum State : uint8_t { kAlive, kDead, kCannotTell };

  std::string path;
  std::optional<LockStamp> stamp;
  State state = kCannotTell;
  uint32_t uid = 0;
  Identity identity;
};

LockStamp OwnStamp();
// Nothing if there is no such file.
std::optional<LockHolder> ReadHolder(const std::string& path);
// "'/tmp/gpu.0' is held by process 4312 (train.py)".
std::string Describe(const LockHolder& holder);
// Removes the file of a dead holder. Of all who try at once, one does, and none removes a
// successor. Says whether that file is gone.
bool Break(const LockHolder& holder);

}  // namespace shmwarden
