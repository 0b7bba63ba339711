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
constexpr int kMostListings = 8;

struct Listed {
  int32_t pid;
  std::string directory;
};

// The words of that line of its status, without the label.
std::vector<std::string> StatusOf(const std::string& directory, std::string_view label) {
  const std::string status = ReadFile(directory + "/status", kLongestProcFile).value_or("");
  for (const std::string_view line : Split(status, '\n')) {
    const auto words = Split(line, '\t');
    if (words[0] == label) return {words.begin() + 1, words.end()};
  }
  return {};
}

std::optional<int32_t> InnermostPidOf(const std::string& directory) {
  const std::vector<std::string> pids = StatusOf(directory, "NSpid:");
  return pids.empty() ? std::nullopt : ParseNumber<int32_t>(pids.back());
}

// Where /proc was mounted for an outer pid namespace, its numbers are not ours.
std::optional<int32_t> OurPidOf(const std::string& directory) {
  if (ReadLink(directory + "/ns/pid") != ReadLink("/proc/self/ns/pid")) return std::nullopt;
  return InnermostPidOf(directory);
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
  const std::set<Inode>& inside;
  struct stat facts;

  bool IsInside(std::string_view other) const {
    return S_ISDIR(facts.st_mode) && Concat(other, '/').starts_with(path + "/");
  }

  bool IsBehind(const std::string& link) const {
    if (S_ISDIR(facts.st_mode) && IsInside(ReadLink(link).value_or(""))) return true;
    // Without asking a network file system, which may hang.
    struct statx other {};
    return statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &other) == 0 &&
           (InodeOf(other) == Inode(facts.st_dev, facts.st_ino) || inside.contains(InodeOf(other)));
  }

  bool IsMappedIn(std::string_view maps) const {
    const std::string inode = Concat(' ', Hex(major(facts.st_dev), 2), ':',
                                     Hex(minor(facts.st_dev), 2), ' ', facts.st_ino, ' ');
    const std::string named = Concat(' ', path, S_ISDIR(facts.st_mode) ? '/' : '\n');
    return maps.find(inode) != std::string_view::npos || maps.find(named) != std::string_view::npos;
  }
};

enum class Membership : uint8_t { kNo, kYes, kInsideExec, kClosed };

Membership ByEnvironment(const std::string& directory, std::string_view job) {
  const auto environment = ReadFile(directory + "/environ", kLongestProcFile);
  if (!environment)
    return errno == EACCES || errno == EPERM ? Membership::kClosed : Membership::kNo;
  if (environment->empty() && ReadFile(directory + "/cmdline", 1) == "")
    return Membership::kInsideExec;
  const std::string entry = Concat(settings::kJob.name, '=', job);
  return std::ranges::count(Split(*environment, '\0'), entry) > 0 ? Membership::kYes
                                                                  : Membership::kNo;
}

// The tracker too may have it open, but only to read.
bool HoldsJobFile(const std::string& directory, std::string_view job) {
  const std::string name = Concat("/jobs/", job);
  if (ReadFile(directory + "/maps", kLongestProcFile).value_or("").find(name) != std::string::npos)
    return true;
  return std::ranges::any_of(List(directory + "/fd"), [&](const std::string& fd) {
    const std::string link = Concat(directory, "/fd/", fd);
    struct stat mode {};
    return ReadLink(link).value_or("").find(name) != std::string::npos &&
           lstat(link.c_str(), &mode) == 0 && (mode.st_mode & S_IWUSR) != 0;
  });
}

// A process whose first thread has exited shows what it holds only through its other threads.
std::string LiveDirectoryOf(const std::string& directory, const ProcessStat& stat) {
  const std::vector<std::string> threads =
      stat.exiting ? List(directory + "/task") : std::vector<std::string>();
  return threads.size() > 1 ? Concat(directory, "/task/", threads.back()) : directory;
}

// A member can fork and exit between the listing and the look at it, as a daemon does. So the
// search goes on until a listing has nobody new.
TreeMembers Search(const auto& judge) {
  TreeMembers members;
  std::set<int32_t> seen;
  for (int listing = 0; listing < kMostListings; ++listing) {
    bool may_have_missed = false;
    for (const auto& [pid, directory] : OtherProcesses()) {
      if (!seen.insert(pid).second) continue;
      const auto stat = ReadStat(pid);
      if (stat && stat->kernel_thread) continue;
      const std::string place = stat ? LiveDirectoryOf(directory, *stat) : directory;
      const bool is_leaving = !stat || (stat->exiting && place == directory);
      const Membership answer = is_leaving ? Membership::kNo : judge(place);
      if (answer == Membership::kYes) members.found.push_back({pid, stat->start});
      if (answer == Membership::kClosed) members.closed.push_back({pid, stat->start});
      if (answer == Membership::kInsideExec) members.certain = false;
      // The child of one that is known to be no member is none either.
      const auto after = answer == Membership::kNo && !is_leaving ? ReadStat(pid) : stat;
      may_have_missed |= !after || after->exiting;
    }
    if (!may_have_missed || !members.found.empty()) return members;
  }
  members.certain = false;
  return members;
}

// As it was when the process started, or "".
std::string VariableOf(int32_t pid, std::string_view name) {
  const auto environment = ReadFile(ProcDirectory(pid) + "/environ", kLongestProcFile).value_or("");
  for (const std::string_view entry : Split(environment, '\0')) {
    if (entry.starts_with(Concat(name, '='))) return std::string(entry.substr(name.size() + 1));
  }
  return "";
}

}  // namespace

std::vector<User> FindUsers(const std::string& path, const std::set<Inode>& inside) {
  std::vector<User> users;
  Wanted wanted{path, inside, {}};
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
  return Search([&](const std::string& directory) { return ByEnvironment(directory, job); });
}

TreeMembers FindJobHolders(std::string_view job) {
  TreeMembers members = Search([&](const std::string& directory) {
    return HoldsJobFile(directory, job) ? Membership::kYes : ByEnvironment(directory, job);
  });
  members.certain &= Exists("/proc/self");
  return members;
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
