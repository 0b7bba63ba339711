// /dev/shm can be a symbolic link, and a path without links then starts with something else.
#pragma once

#include <string>

namespace shmwarden {

std::string RealShmDirectory();
// For a path without links: the same, but starting with "/dev/shm" if it leads there.
std::string SpellThroughShm(const std::string& path);

}  // namespace shmwarden
