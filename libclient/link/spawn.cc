#include "libclient/link/spawn.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <span>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/new_calls.h"
#include "common/sys/process_list.h"

// glibc's clone under its other name, which sanitizers do not take for a fork.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace shmwarden {
namespace {

constexpr size_t kStackBytes = size_t{256} << 10;

struct Spawn {
  const char* program;
  char* const* arguments;
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  int failure;
};

__attribute__((no_sanitize("address", "thread"))) int SpawnAndExit(void* argument) {
  auto* spawn = static_cast<Spawn*>(argument);
  std::array<char*, 1> no_environment{};
  pid_t pid = 0;
  return spawn->failure = posix_spawn(&pid, spawn->program, &spawn->files, &spawn->attributes,
                                      spawn->arguments, no_environment.data());
}

// The go-between exits at once, so the program passes to the nearest reaper. Sharing our memory, it
// copies nothing.
int SpawnThroughGoBetween(Spawn& spawn) {
  std::vector<char> stack(kStackBytes);
  const auto start = [&](int exit_signal) {
    return __clone(SpawnAndExit, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | exit_signal,
                   &spawn);
  };
  pid_t go_between = start(0);
  // qemu-user makes no child that ends without SIGCHLD, and gives this one a copy of the memory.
  if (go_between < 0 && errno == EINVAL) go_between = start(SIGCHLD);
  if (go_between < 0) return errno;
  int status = 0;
  waitpid(go_between, &status, static_cast<int>(__WALL));
  return spawn.failure != 0 ? spawn.failure : WEXITSTATUS(status);
}

// If that reaper is ourselves, the go-between has to stay, as a guardian. Only a child that has
// never called exec can be hidden from `wait`, so it is a copy of us that gives up all it has
// copied.
struct Range {
  uintptr_t start;
  size_t bytes;
  bool is_unmapped;  // Otherwise it is only emptied, since the C library may still read it.
};

struct Guardian {
  Spawn* spawn;
  int report;
  int most_descriptors;
  size_t count;
  // The ranges follow.
};

// All but code, and the memory at `needed`.
std::vector<Range> FindRangesToGiveUp(std::span<const uintptr_t> needed) {
  std::vector<Range> ranges;
  const std::string maps = ReadFile("/proc/self/maps", kLongestProcFile).value_or("");
  std::set<std::string_view> code;  // By inode.
  for (const std::string_view line : Split(maps, '\n')) {
    const auto words = Split(line, ' ');
    if (words.size() >= 5 && words[1].find('x') != std::string_view::npos) code.insert(words[4]);
  }
  for (const std::string_view line : Split(maps, '\n')) {
    const auto words = Split(line, ' ');
    const auto ends = Split(words[0], '-');
    if (words.size() < 5 || ends.size() != 2) continue;
    const uintptr_t start = ParseNumber<uintptr_t>(ends[0], 16).value_or(0);
    const uintptr_t end = ParseNumber<uintptr_t>(ends[1], 16).value_or(0);
    const bool is_of_a_file =
        words[1].ends_with('s') || (words[4] != "0" && !code.contains(words[4]));
    const bool is_data = words[4] == "0" && words[1].starts_with("rw");
    const auto is_inside = [&](uintptr_t address) { return start <= address && address < end; };
    if ((is_of_a_file || is_data) && std::ranges::none_of(needed, is_inside))
      ranges.push_back({start, end - start, is_of_a_file});
  }
  return ranges;
}

// From the spawn on it makes only bare system calls, since the C library's data is about to go.
__attribute__((no_sanitize("address", "thread"))) int Guard(void* argument) {
  const auto* guardian = static_cast<const Guardian*>(argument);
  const auto* ranges = reinterpret_cast<const Range*>(guardian + 1);
  syscall(SYS_setsid);
  syscall(SYS_prctl, PR_SET_NAME, kGuardianName);
  syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
  SpawnAndExit(guardian->spawn);
  constexpr std::string_view kFailed = "its program cannot be run";
  if (guardian->spawn->failure != 0)
    syscall(SYS_write, guardian->report, kFailed.data(), kFailed.size());
  syscall(SYS_chdir, "/");
  for (size_t index = 0; index < guardian->count; ++index) {
    const Range& range = ranges[index];
    range.is_unmapped ? syscall(SYS_munmap, range.start, range.bytes)
                      : syscall(SYS_madvise, range.start, range.bytes, MADV_DONTNEED);
  }
  if (syscall(kCloseRangeCall, 0, ~0U, 0) != 0) {
    for (int fd = 0; fd < guardian->most_descriptors; ++fd) syscall(SYS_close, fd);
  }
  while (syscall(SYS_wait4, -1, nullptr, 0, nullptr) > 0) {
  }
  return 0;
}

// Without close_range each is closed in turn, and a container's limit can be a billion.
int BoundOnDescriptors() {
  constexpr int kOpenedMeanwhile = 1024;
  int highest = -1;
  for (const std::string& name : List("/proc/thread-self/fd"))
    highest = std::max(highest, ParseNumber<int>(name).value_or(0));
  return highest >= 0 ? highest + kOpenedMeanwhile : static_cast<int>(sysconf(_SC_OPEN_MAX));
}

int SpawnThroughGuardian(Spawn& spawn, int report) {
  static pid_t last_guardian = 0;
  if (last_guardian > 0) waitpid(last_guardian, nullptr, static_cast<int>(__WCLONE | WNOHANG));

  const std::array needed{static_cast<uintptr_t>(pthread_self()),
                          reinterpret_cast<uintptr_t>(&errno)};
  const std::vector<Range> ranges = FindRangesToGiveUp(needed);
  const size_t bytes = kStackBytes + sizeof(Guardian) + ranges.size() * sizeof(Range);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return errno;
  const auto first = reinterpret_cast<uintptr_t>(memory);
  auto* guardian = new (static_cast<char*>(memory) + kStackBytes)
      Guardian{&spawn, report, BoundOnDescriptors(), 0};
  for (const Range& range : ranges) {
    // What was freed since the list was made may now be the guardian's own stack.
    if (range.start < first + bytes && first < range.start + range.bytes) continue;
    reinterpret_cast<Range*>(guardian + 1)[guardian->count++] = range;
  }
  last_guardian = __clone(Guard, guardian, 0, guardian);
  const int failure = last_guardian < 0 ? errno : 0;
  munmap(memory, bytes);
  // Where no child can be hidden, the tracker becomes ours. It leaves if we wait for it alone.
  return failure == EINVAL ? SpawnThroughGoBetween(spawn) : failure;
}

// The program's handlers must not run in a copy of it.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t before_{};
};

bool IsReaper() {
  int is_subreaper = 0;
  return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0);
}

}  // namespace

int SpawnDetached(const std::string& program, std::vector<std::string> words, int report) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  Spawn spawn{.program = program.c_str(), .arguments = arguments.data()};
  posix_spawn_file_actions_init(&spawn.files);
  posix_spawn_file_actions_adddup2(&spawn.files, report, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&spawn.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&spawn.files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_init(&spawn.attributes);
  posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSID);

  const BlockedSignals blocked;
  const int failure =
      IsReaper() ? SpawnThroughGuardian(spawn, report) : SpawnThroughGoBetween(spawn);
  posix_spawnattr_destroy(&spawn.attributes);
  posix_spawn_file_actions_destroy(&spawn.files);
  return failure;
}

}  // namespace shmwarden
