#include "common/sys/process.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/new_calls.h"

namespace shmwarden {
namespace {

constexpr const char* kOwnDirectory = "/proc/self";

// Fields of /proc/PID/stat, counted from the one after the command.
constexpr size_t kStateField = 0;
constexpr size_t kParentField = 1;
constexpr size_t kFlagsField = 6;
constexpr size_t kThreadsField = 17;
constexpr size_t kStartField = 19;
constexpr size_t kStatusField = 49;
constexpr uint64_t kExitingFlag = 0x4;
constexpr uint64_t kKernelThreadFlag = 0x200000;
constexpr uint64_t kSignalledFlag = 0x400;

// The kernel's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  static constexpr uint64_t kHasStatus = 1 << 3;
  uint64_t mask = kHasStatus;
  std::array<uint32_t, 13> ids{};
  int32_t status = 0;
};
constexpr auto kGetPidfdInfo = _IOWR(0xff, 11, PidfdInfo);

bool IsAnother(const ProcessKey& process, const ProcessStat& stat) {
  return process.start != 0 && stat.start != process.start;
}

// qemu-user makes up the file of its own process when that is opened by its path. With a start time
// that the tracker does not see, a live process would pass for a dead one.
std::optional<std::string> ReadStatFile(const std::string& directory) {
  if (directory != kOwnDirectory) return ReadFile(directory + "/stat");
  const Fd file = OpenAt(Open(directory, O_PATH).get(), "./stat", O_RDONLY);
  return file ? ReadAll(file.get(), 4096) : ReadFile(directory + "/stat");
}

}  // namespace

std::string ProcDirectory(int32_t pid) {
  const pid_t self = getpid();
  if (pid == self) return kOwnDirectory;
  if (ReadLink("/proc/self") == std::to_string(self)) return Concat("/proc/", pid);

  // A pidfd's fdinfo gives the pid as that /proc counts it.
  const Fd pidfd = OpenPidfd(pid);
  const std::string info = ReadFile(Concat("/proc/self/fdinfo/", pidfd.get())).value_or("");
  for (const std::string_view line : Split(info, '\n')) {
    if (line.starts_with("Pid:\t")) return Concat("/proc/", line.substr(5));
  }
  return "";
}

std::optional<ProcessStat> ReadStat(int32_t pid) { return ReadStatIn(ProcDirectory(pid)); }

std::optional<ProcessStat> ReadStatIn(const std::string& directory) {
  const auto text = directory.empty() ? std::nullopt : ReadStatFile(directory);
  const size_t command_end = text ? text->rfind(") ") : std::string::npos;
  if (command_end == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(*text).substr(command_end + 2);
  const auto fields = Split(rest.substr(0, rest.find('\n')), ' ');
  if (fields.size() <= kStartField) return std::nullopt;

  const auto number = [&](size_t field) {
    return field < fields.size() ? ParseNumber<uint64_t>(fields[field]).value_or(0) : 0;
  };
  const bool zombie = fields[kStateField] == "Z" || fields[kStateField] == "X";
  // A process whose first thread has exited also shows as a zombie.
  return ProcessStat{.start = number(kStartField),
                     .parent = static_cast<int32_t>(number(kParentField)),
                     .ended = zombie && number(kThreadsField) <= 1,
                     .exiting = (number(kFlagsField) & kExitingFlag) != 0,
                     .stopped = fields[kStateField] == "T",
                     .kernel_thread = (number(kFlagsField) & kKernelThreadFlag) != 0,
                     .killed = (number(kFlagsField) & kSignalledFlag) != 0,
                     .wait_status = static_cast<int32_t>(number(kStatusField))};
}

std::string CommandOf(int32_t pid) { return CommandIn(ProcDirectory(pid)); }

std::string CommandIn(const std::string& directory) {
  if (directory.empty()) return "";
  std::string command = ReadFile(directory + "/cmdline", 1024).value_or("");
  // The program's directory would crowd out the arguments, which say more.
  const size_t slash = command.rfind('/', command.find_first_of(std::string_view("\0 ", 2)));
  if (command.starts_with('/')) command.erase(0, slash + 1);
  std::ranges::replace(command, '\0', ' ');
  command.erase(command.find_last_not_of(' ') + 1);
  return std::string(Prefix(command, kLongestCommand));
}

ProcessKey SelfKey() {
  const pid_t pid = getpid();
  return {pid, ReadStat(pid).value_or(ProcessStat{}).start};
}

std::string BootId() {
  const std::string id = ReadFile("/proc/sys/kernel/random/boot_id").value_or("");
  return id.substr(0, id.find('\n'));
}

uint64_t NamespaceId(std::string_view type) {
  struct stat facts {};
  return stat(Concat("/proc/self/ns/", type).c_str(), &facts) == 0 ? facts.st_ino : 0;
}

bool ChildrenGetOtherNamespaces() {
  for (const char* type : {"pid", "time"}) {
    const std::string own = Concat("/proc/thread-self/ns/", type);
    const std::string theirs = own + "_for_children";
    // The link is there but leads nowhere while the new namespace has no process yet.
    if (StatAt(AT_FDCWD, theirs.c_str()) && ReadLink(theirs) != ReadLink(own)) return true;
  }
  return false;
}

bool IsInOutermostPidNamespace() {
  constexpr uint64_t kNumberOfTheFirst = 0xeffffffc;
  return NamespaceId("pid") == kNumberOfTheFirst;
}

Fd OpenPidfd(int32_t pid) { return Fd(static_cast<int>(syscall(kPidfdOpenCall, pid, 0))); }

bool PidfdFired(int pidfd) {
  pollfd wanted{pidfd, POLLIN, 0};
  return poll(&wanted, 1, 0) == 1;
}

bool HasEnded(const ProcessKey& process) {
  if (const auto stat = ReadStat(process.pid)) return stat->ended || IsAnother(process, *stat);
  return kill(process.pid, 0) != 0 && errno == ESRCH;
}

std::optional<int> ExitStatusOf(const ProcessKey& process, const Fd& pidfd) {
  const auto stat = ReadStat(process.pid);
  if (stat && stat->start == process.start && !stat->killed)
    return stat->ended ? std::optional(WEXITSTATUS(stat->wait_status)) : std::nullopt;
  PidfdInfo info;
  const bool has_exited = pidfd && ioctl(pidfd.get(), kGetPidfdInfo, &info) == 0 &&
                          (info.mask & PidfdInfo::kHasStatus) != 0 && WIFEXITED(info.status);
  return has_exited ? std::optional(WEXITSTATUS(info.status)) : std::nullopt;
}

std::optional<ProcessKey> FindLiveProcess(int32_t pid) {
  const ProcessKey key{pid, ReadStat(pid).value_or(ProcessStat{}).start};
  return HasEnded(key) ? std::nullopt : std::optional(key);
}

Result<Fd> OpenProcess(const ProcessKey& process) {
  Fd pidfd = OpenPidfd(process.pid);
  const int failure = errno;
  // Asked after the open: if the process still has the pid now, it had it then.
  if (HasEnded(process)) return Error{kNoProcess, Concat("process ", process.pid, " has ended")};
  if (!pidfd) return SystemError("pidfd_open", failure == ESRCH ? EAGAIN : failure);
  return pidfd;
}

bool Signal(const ProcessKey& process, int number) {
  if (process.start == 0) return false;  // The pid may be another process's by now.
  const Result<Fd> pidfd = OpenProcess(process);
  if (pidfd.ok()) return syscall(kPidfdSendSignalCall, pidfd->get(), number, nullptr, 0) == 0;
  return !pidfd.Is(ESRCH) && kill(process.pid, number) == 0;
}

}  // namespace shmwarden
