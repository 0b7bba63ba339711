// Where `shmwarden node` keeps its socket and its records: a directory of root's in /dev/shm, which
// every user may enter. If a user has taken the usual name, it has that name and a random ending.
#pragma once

#include <optional>
#include <string>

#include "common/sys/owned_dir.h"

namespace shmwarden {

namespace node_file {
inline constexpr const char* kSocket = "socket";
inline constexpr const char* kLock = "lock";
inline constexpr const char* kRecords = "makers";
inline constexpr const char* kDraft = "makers.new";
}  // namespace node_file

// Its path, if there is one.
std::optional<std::string> FindNodeDirectory();
Result<OwnedDir> MakeNodeDirectory();
// If that is free again. While it is, no command searches /dev/shm for another.
void MoveToUsualName(const OwnedDir& directory);

}  // namespace shmwarden
