#pragma once

#include <string>
#include <string_view>

namespace shmwarden {

// Where glibc keeps segments and semaphores.
inline constexpr std::string_view kShmDirectory = "/dev/shm";

// "/dev/shm/a" for "/dev/shm/a/b".
inline std::string TopLevelPath(const std::string& path) {
  return path.substr(0, path.find('/', kShmDirectory.size() + 1));
}

// The part of a name that leads into another mount namespace, or "". common/sys/mount_view.h
// explains it.
constexpr std::string_view ViewPrefixOf(std::string_view name) {
  constexpr std::string_view kDescriptors = "/proc/self/fd/";
  return name.starts_with(kDescriptors) ? name.substr(0, name.find('/', kDescriptors.size())) : "";
}

// The name as its owner gave it.
constexpr std::string_view PlainName(std::string_view name) {
  return name.substr(ViewPrefixOf(name).size());
}

}  // namespace shmwarden
