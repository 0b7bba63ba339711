#pragma once

#include "common/base/clock.h"

namespace shmwarden {

// So long after the start of 1970.
constexpr SystemTime At(Duration elapsed) { return SystemTime(elapsed); }

}  // namespace shmwarden
