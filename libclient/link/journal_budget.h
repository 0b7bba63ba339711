// Journals pile up while their tracker is stopped, and must not be what fills a program's /dev/shm.
#pragma once

#include <cstddef>

#include "common/sys/owned_dir.h"

namespace shmwarden {

// Whether those in that directory would still be small beside their disk with one more of that
// size.
bool HasRoomForJournal(const OwnedDir& journals, size_t bytes);

}  // namespace shmwarden
