// The shared memory that is not in this /dev/shm, for `du --all`.
#pragma once

#include <functional>

#include "tracker/usage/usage.h"

namespace shmwarden {

// Fills in `others`. The holders must have been searched for with `and_any_unlinked`.
void AccountForOtherVolumes(Usage& usage, const std::function<void(size_t files)>& progress);

}  // namespace shmwarden
