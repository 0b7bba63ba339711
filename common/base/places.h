#pragma once

#include <string_view>

namespace shmwarden {

// Where glibc keeps segments and semaphores.
inline constexpr std::string_view kShmDirectory = "/dev/shm";

}  // namespace shmwarden
