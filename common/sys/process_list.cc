#include "common/sys/process_list.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/environment.h"
#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

std::optional<int32_t> InnermostPidOf(const std::string& directory) {
  const std::vector<std::string> pids = StatusOf(directory, "NSpid:");
  return pids.empty() ? std::nullopt : ParseNumber<int32_t>(pids.back());
}

// Where /proc was mounted for an outer pid namespace, its numbers are not ours.
std::optional<int32_t> OurPidOf(const std::string& directory) {
  if (ReadLink(directory + "/ns/pid") != ReadLink("/proc/self/ns/pid")) return std::nullopt;
  return InnermostPidOf(directory);
}

}  // namespace

std::vector<std::string> StatusOf(const std::string& directory, std::string_view label) {
  const std::string status = ReadFile(directory + "/status", kLongestProcFile).value_or("");
  for (const std::string_view line : Split(status, '\n')) {
    const auto words = Split(line, '\t');
    if (words[0] == label) return {words.begin() + 1, words.end()};
  }
  return {};
}

std::vector<Listed> OtherProcesses() {
  const bool own_proc = ReadLink("/proc/self") == std::to_string(getpid());
  std::vector<Listed> processes;
  for (const std::string& name : List("/proc")) {
    std::optional<int32_t> pid = ParseNumber<int32_t>(name);
    if (pid && !own_proc) pid = OurPidOf("/proc/" + name);
    if (pid && *pid != getpid()) processes.push_back({*pid, "/proc/" + name});
  }
  return processes;
}

// No process is harder to examine than the first, which has every capability.
bool CanExamineEveryProcess() { return IsInOutermostPidNamespace() && ReadLink("/proc/1/cwd"); }

std::vector<uint64_t> StartsOfProcessesNamed(std::string_view name) {
  const std::string wanted = Concat(name.substr(0, 15), '\n');
  std::vector<uint64_t> starts;
  for (const auto& [pid, directory] : OtherProcesses()) {
    if (ReadFile(directory + "/comm") != wanted) continue;
    const auto stat = ReadStatIn(directory);
    if (stat && !stat->ended) starts.push_back(stat->start);
  }
  return starts;
}

uint64_t TicksAt(SystemTime time) {
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const Duration then = ToSystemTime(since_boot).time_since_epoch() - (SystemNow() - time);
  return static_cast<uint64_t>(std::max(then, Duration()) / (Duration(1s) / sysconf(_SC_CLK_TCK)));
}

std::string VariableOf(int32_t pid, std::string_view name) {
  return std::string(VariableIn(EnvironmentIn(ProcDirectory(pid)), name));
}

bool MayBeOurUsers(int32_t pid) {
  const std::vector<std::string> uids = StatusOf(ProcDirectory(pid), "Uid:");
  return geteuid() == 0 || std::ranges::count(uids, std::to_string(geteuid())) > 0;
}

std::set<ProcessKey> ListByOwnPids() {
  const std::optional<std::string> our_clock = ReadLink("/proc/self/ns/time");
  std::set<ProcessKey> processes;
  for (const std::string& name : List("/proc")) {
    const std::string directory = "/proc/" + name;
    const auto stat = ParseNumber<int32_t>(name) ? ReadStatIn(directory) : std::nullopt;
    if (!stat || stat->ended || stat->kernel_thread) continue;
    const auto clock = ReadLink(directory + "/ns/time");
    if (const auto pid = InnermostPidOf(directory))
      processes.insert({*pid, clock && clock != our_clock ? 0 : stat->start});
  }
  return processes;
}

std::string HomeOf(int32_t pid) { return VariableOf(pid, settings::kHome.name); }

bool SharesOurCgroup(int32_t pid) {
  const auto theirs = ReadFile(ProcDirectory(pid) + "/cgroup");
  if (!theirs || theirs == ReadFile("/proc/self/cgroup")) return true;
  // A process that is exiting is shown in the root cgroup, whichever it was in.
  const auto stat = ReadStat(pid);
  return !stat || stat->exiting;
}

}  // namespace shmwarden
