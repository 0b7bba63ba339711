// Who a process is, and whether it lives.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/identity.h"
#include "common/sys/fd.h"

namespace shmwarden {

struct ProcessStat {
  uint64_t start = 0;
  int32_t parent = 0;
  bool ended = false;    // Only its exit status is left.
  bool exiting = false;  // Its first thread has begun to exit.
  bool stopped = false;  // By a signal, and not by a debugger.
  bool kernel_thread = false;
  bool killed = false;  // A signal has ended its first thread.
  // As `wait` would give it, once it has ended. It is 0 to one who may not examine the process.
  int32_t wait_status = 0;
};

// "/proc/PID", also where /proc was mounted for an outer pid namespace. Empty if there is none.
std::string ProcDirectory(int32_t pid);
std::optional<ProcessStat> ReadStat(int32_t pid);
std::optional<ProcessStat> ReadStatIn(const std::string& directory);
// The command line in one short string, or "".
std::string CommandOf(int32_t pid);
std::string CommandIn(const std::string& directory);
ProcessKey SelfKey();
std::string BootId();
// The inode number that names one of our namespaces, such as "pid"; 0 if there is none.
uint64_t NamespaceId(std::string_view type);

// Whether a child of this thread would have other pids or another clock, as after an unshare.
bool ChildrenGetOtherNamespaces();

// Whether every process of the machine has a pid here.
bool IsInOutermostPidNamespace();

// Empty on failure, with errno set.
Fd OpenPidfd(int32_t pid);
bool PidfdFired(int pidfd);

// Never says so without proof: a pid that exists and cannot be examined counts as alive.
bool HasEnded(const ProcessKey& process);

// For a process that has ended: its status, if it called exit and no signal ended it. The kernel
// tells until its parent has waited for it, and from Linux 6.15 on through `pidfd` afterwards too.
std::optional<int> ExitStatusOf(const ProcessKey& process, const Fd& pidfd);

// The process that has that pid now.
std::optional<ProcessKey> FindLiveProcess(int32_t pid);

// A pidfd that is certain to be this process's. Fails with ESRCH if the process has ended.
Result<Fd> OpenProcess(const ProcessKey& process);
// Says whether it was sent. It never reaches a later process with that pid.
bool Signal(const ProcessKey& process, int number);

}  // namespace shmwarden
