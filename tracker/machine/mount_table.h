// The mounts that a process sees.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shmwarden {

struct MountEntry {
  uint64_t device = 0;
  std::string root;   // The directory of the file system that is mounted.
  std::string point;  // Where it is mounted.
  std::string type;
  std::string options;  // The file system's own.
};
// In the order in which they were made. `directory` is the process's own in /proc.
std::vector<MountEntry> ReadMounts(const std::string& directory = "/proc/self");

}  // namespace shmwarden
