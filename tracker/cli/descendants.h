// The processes below this one.
#pragma once

#include <vector>

#include "common/base/identity.h"

namespace shmwarden {

// Those that live. A tracker that one of them has started is not theirs, and is left out. One look
// can miss a process whose parent is just exiting.
std::vector<ProcessKey> FindDescendants();

}  // namespace shmwarden
