#include "libclient/link/own_processes.h"

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "libclient/link/spawn.h"

namespace shmwarden {

bool IsDetachedTracker(const std::string& directory) {
  using namespace std::string_view_literals;
  return ReadFile(directory + "/cmdline")
      .value_or("")
      .starts_with("shmwarden\0serve\0--detached\0"sv);
}

bool IsGuardian(const std::string& directory) {
  return ReadFile(directory + "/comm") == Concat(kGuardianName, '\n');
}

}  // namespace shmwarden
