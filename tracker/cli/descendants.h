// The processes below another.
#pragma once

#include <cstdint>
#include <vector>

#include "common/base/identity.h"

namespace shmwarden {

// Those that live. A tracker that one of them has started is not theirs, and is left out. One look
// can miss a process whose parent is just exiting.
std::vector<ProcessKey> FindDescendants(int32_t ancestor);

}  // namespace shmwarden
