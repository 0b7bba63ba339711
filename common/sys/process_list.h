// Lists the processes in /proc, and reads what it says of each beyond its name and its life.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/identity.h"

namespace shmwarden {

inline constexpr size_t kLongestProcFile = size_t{16} << 20;

struct Listed {
  int32_t pid;
  std::string directory;
};
std::vector<Listed> OtherProcesses();
// The words of that line of its status, without the label.
std::vector<std::string> StatusOf(const std::string& directory, std::string_view label);
// Whether /proc has all the processes of this machine, and lets us see what each has open. That
// takes root, outside any container.
bool CanExamineEveryProcess();

// When each process of that name was started, in the clock ticks of a ProcessKey. The kernel cuts
// a name to 15 bytes.
std::vector<uint64_t> StartsOfProcessesNamed(std::string_view name);
// In those ticks, for a time in the past.
uint64_t TicksAt(SystemTime time);

// As it was when the process started, or "".
std::string VariableOf(int32_t pid, std::string_view name);

// Whether it runs for this user, or could be a child of one that has since changed its user.
bool MayBeOurUsers(int32_t pid);

// Every process that we can see, by the pid that it has in its own pid namespace. The start time is
// 0 for one in another time namespace, to which it looks different.
std::set<ProcessKey> ListByOwnPids();

// Its HOME when it started, or "".
std::string HomeOf(int32_t pid);
// True also where that cannot be told.
bool SharesOurCgroup(int32_t pid);

}  // namespace shmwarden
