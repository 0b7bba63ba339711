#include "common/sys/shm_directory.h"

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"

namespace shmwarden {

std::string RealShmDirectory() {
  const std::string usual(kShmDirectory);
  return RealPath(usual).value_or(usual);
}

std::string SpellThroughShm(const std::string& path) {
  if (IsAtOrAbove(kShmDirectory, path)) return path;
  const std::string real = RealShmDirectory();
  return IsAtOrAbove(real, path) ? Concat(kShmDirectory, path.substr(real.size())) : path;
}

}  // namespace shmwarden
