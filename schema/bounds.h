// Every bound that a client can meet. docs/promises.md states them for users.
#pragma once

#include <cstddef>

#include "common/base/identity.h"
#include "common/kinds/object_name.h"

namespace shmwarden::limits {

inline constexpr size_t kLineBytes = size_t{64} << 10;
inline constexpr int kNesting = 32;
inline constexpr size_t kConnections = 4096;
inline constexpr size_t kConnectionsPerProcess = 1024;
inline constexpr size_t kUnreadReplyBytes = size_t{4} << 20;
inline constexpr size_t kResourcesPerProcess = 120'000;
inline constexpr size_t kNameBytesPerProcess = size_t{8} << 20;
inline constexpr size_t kPathBytes = kLongestPath;
inline constexpr size_t kCommandBytes = kLongestCommand;
inline constexpr size_t kOriginBytes = 256;
inline constexpr size_t kPageRows = 1000;
inline constexpr size_t kPageBytes = size_t{1} << 20;
inline constexpr size_t kHistoryRows = 10'000;

}  // namespace shmwarden::limits
