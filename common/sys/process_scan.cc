#include "common/sys/process_scan.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr size_t kLongestProcFile = size_t{16} << 20;

struct Listed {
  int32_t pid;
  std::string directory;
};

// Where /proc was mounted for an outer pid namespace, its numbers are not ours.
std::optional<int32_t> OurPidOf(const std::string& directory) {
  if (ReadLink(directory + "/ns/pid") != ReadLink("/proc/self/ns/pid")) return std::nullopt;
  const std::string status = ReadFile(directory + "/status").value_or("");
  for (const std::string_view line : Split(status, '\n')) {
    if (line.starts_with("NSpid:")) return ParseNumber<int32_t>(Split(line, '\t').back());
  }
  return std::nullopt;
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

// By inode where it can: a file that was linked into place shows under its first name.
struct Wanted {
  const std::string& path;
  struct stat facts;

  bool IsInside(std::string_view other) const {
    return S_ISDIR(facts.st_mode) && Concat(other, '/').starts_with(path + "/");
  }

  bool IsBehind(const std::string& link) const {
    if (S_ISDIR(facts.st_mode)) return IsInside(ReadLink(link).value_or(""));
    // Without asking a network file system, which may hang.
    struct statx other {};
    return statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &other) == 0 &&
           other.stx_ino == facts.st_ino &&
           makedev(other.stx_dev_major, other.stx_dev_minor) == facts.st_dev;
  }

  bool IsMappedIn(std::string_view maps) const {
    const std::string inode = Concat(' ', Hex(major(facts.st_dev), 2), ':',
                                     Hex(minor(facts.st_dev), 2), ' ', facts.st_ino, ' ');
    const std::string named = Concat(' ', path, S_ISDIR(facts.st_mode) ? '/' : '\n');
    return maps.find(inode) != std::string_view::npos || maps.find(named) != std::string_view::npos;
  }
};

// As it was when the process started, or "".
std::string VariableOf(int32_t pid, std::string_view name) {
  const auto environment = ReadFile(ProcDirectory(pid) + "/environ", kLongestProcFile).value_or("");
  for (const std::string_view entry : Split(environment, '\0')) {
    if (entry.starts_with(Concat(name, '='))) return std::string(entry.substr(name.size() + 1));
  }
  return "";
}

}  // namespace

std::vector<User> FindUsers(const std::string& path) {
  std::vector<User> users;
  Wanted wanted{path, {}};
  if (lstat(path.c_str(), &wanted.facts) != 0) return users;
  for (const auto& [pid, directory] : OtherProcesses()) {
    // The start time first, so that it cannot be that of a later process with this pid.
    const auto stat = ReadStat(pid);
    if (!stat || stat->kernel_thread) continue;
    User user{.process = {pid, stat->start}, .open = wanted.IsBehind(directory + "/cwd")};
    for (const std::string& fd : List(directory + "/fd")) {
      const std::string link = Concat(directory, "/fd/", fd);
      if (!wanted.IsBehind(link)) continue;
      struct stat mode {};
      user.open = true;
      user.writable |= lstat(link.c_str(), &mode) == 0 && (mode.st_mode & S_IWUSR) != 0;
    }
    user.mapped = wanted.IsMappedIn(ReadFile(directory + "/maps", kLongestProcFile).value_or(""));
    if (user.open || user.mapped) users.push_back(user);
  }
  return users;
}

TreeMembers FindTreeMembers(std::string_view job) {
  const std::string entry = Concat(settings::kJob.name, '=', job);
  TreeMembers members;
  for (const auto& [pid, directory] : OtherProcesses()) {
    const auto stat = ReadStat(pid);
    if (!stat || stat->exiting || stat->kernel_thread) continue;
    const auto environment = ReadFile(directory + "/environ", kLongestProcFile);
    if (!environment) continue;
    if (environment->empty() && ReadFile(directory + "/cmdline", 1) == "") members.certain = false;
    const auto entries = Split(*environment, '\0');
    if (std::ranges::find(entries, entry) != entries.end())
      members.found.push_back({pid, stat->start});
  }
  return members;
}

bool IsTreeMember(int32_t pid, std::string_view job) {
  return VariableOf(pid, settings::kJob.name) == job;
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
