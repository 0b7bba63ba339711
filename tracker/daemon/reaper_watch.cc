#include "tracker/daemon/reaper_watch.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "libclient/link/own_processes.h"

namespace shmwarden {

bool HoldsUpItsReaper(bool is_idle) {
  const auto supervisor = ReadStat(getppid());
  if (!supervisor || supervisor->parent == 0) return false;
  const std::string reaper = Concat("/proc/", supervisor->parent);
  if (IsGuardian(reaper)) return false;
  bool waits = is_idle && supervisor->parent != 1;
  for (const std::string& thread : List(reaper + "/task")) {
    const std::string directory = Concat(reaper, "/task/", thread);
    const std::optional<std::string> children = ReadFile(directory + "/children");
    if (!children) return false;
    for (const std::string_view child : Split(*children, ' ')) {
      if (!child.empty() && !IsDetachedTracker(Concat("/proc/", child))) return false;
    }
    waits = waits || ReadFile(directory + "/wchan") == "do_wait";
  }
  return waits;
}

}  // namespace shmwarden
