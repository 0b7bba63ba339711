#include "libclient/link/launcher.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "common/sys/installation.h"
#include "common/sys/settings.h"

// glibc's clone under its other name, which sanitizers do not take for a fork.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace shmwarden {
namespace {

constexpr size_t kStackBytes = size_t{256} << 10;
constexpr Duration kPause = 1ms;
constexpr int kReportPatienceMs = 50;

struct Spawn {
  const char* program;
  char* const* arguments;
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  int failure;
};

[[gnu::no_sanitize("address", "thread")]] int SpawnAndExit(void* argument) {
  auto* spawn = static_cast<Spawn*>(argument);
  std::array<char*, 1> no_environment{};
  pid_t pid = 0;
  spawn->failure = posix_spawn(&pid, spawn->program, &spawn->files, &spawn->attributes,
                               spawn->arguments, no_environment.data());
  return 0;
}

// Through a go-between that exits at once, so that the tracker is no child of the program. The
// go-between raises no SIGCHLD and is invisible to wait(); sharing our memory, it copies nothing.
int SpawnDetached(Spawn& spawn) {
  std::vector<char> stack(kStackBytes);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t go_between =
      __clone(SpawnAndExit, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &spawn);
  if (go_between < 0) spawn.failure = errno;
  if (go_between > 0) waitpid(go_between, nullptr, static_cast<int>(__WCLONE));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return spawn.failure;
}

// Returns the pipe on which the tracker reports a failure to start.
Result<Fd> Launch(const StatePlace& place) {
  const Result<std::string> program = FindProgram();
  SHMWARDEN_TRY(program);
  std::vector<std::string> words{"shmwarden", "serve", "--detached", place.usual_path()};
  if (settings::kIdle.IsSet()) words.insert(words.end(), {"--idle", settings::kIdle.Get()});
  std::vector<char*> arguments(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot start the tracker: pipe");
  Fd report(ends[0]);
  const Fd their_end(ends[1]);
  Spawn spawn{.program = program->c_str(), .arguments = arguments.data()};
  posix_spawn_file_actions_init(&spawn.files);
  posix_spawn_file_actions_adddup2(&spawn.files, their_end.get(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&spawn.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&spawn.files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_init(&spawn.attributes);
  posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSID);
  const int failure = SpawnDetached(spawn);
  posix_spawnattr_destroy(&spawn.attributes);
  posix_spawn_file_actions_destroy(&spawn.files);
  if (failure != 0) return SystemError("cannot start " + Quoted(*program), failure);
  return report;
}

// Another thread's fork can keep the pipe open, so its end is not the only sign of success.
Status StartTracker(const StatePlace& place, SteadyTime deadline) {
  const Result<Fd> report = Launch(place);
  SHMWARDEN_TRY(report);
  pollfd wanted{report->get(), POLLIN, 0};
  while (poll(&wanted, 1, std::min(kReportPatienceMs, MillisecondsUntil(deadline))) != 1) {
    if (SteadyNow() >= deadline || Channel::Connect(place).ok()) return {};
  }
  std::array<char, 1024> text;
  const ssize_t length = read(report->get(), text.data(), text.size());
  if (length <= 0) return {};
  std::string_view why(text.data(), static_cast<size_t>(length));
  if (why.starts_with("shmwarden: ")) why.remove_prefix(why.find(' ') + 1);
  return Error{SystemCode(EIO),
               Concat("the tracker cannot start: ", why.substr(0, why.find('\n')))};
}

}  // namespace

Result<Channel> ReachTracker(const StatePlace& place, SteadyTime deadline) {
  for (Duration pause = kPause;; pause = std::min(2 * pause, 32 * kPause)) {
    Result<Channel> channel = Channel::Connect(place);
    if (channel.ok() || channel.error().code != kUnavailable) return channel;
    if (SteadyNow() >= deadline) return Error{kTimedOut, "the tracker has not started in time"};

    const Result<StateDir> dir = place.Enter();
    SHMWARDEN_TRY(dir);
    const Fd lock = dir->scope.OpenFile(state_file::kStartLock, O_RDWR | O_CREAT);
    if (!lock && errno != ENOENT) return SystemError("cannot open the tracker's start lock");
    if (LockFile(lock.get(), LockMode::kExclusive) == LockOutcome::kTaken) {
      channel = Channel::Connect(place);
      const Status started = channel.ok() ? Status() : StartTracker(place, deadline);
      UnlockFile(lock.get());
      SHMWARDEN_TRY(started);
      if (!channel.ok()) channel = Channel::Connect(place);
      if (channel.ok()) return channel;
    }
    Nap(pause);
  }
}

Result<Reply> AskTracker(const StatePlace& place, const Request& request, SteadyTime deadline) {
  while (true) {
    Result<Channel> channel = ReachTracker(place, deadline);
    SHMWARDEN_TRY(channel);
    Result<Reply> reply = channel->Ask(request, deadline);
    if (reply.ok() || reply.error().code != kUnavailable) return reply;
    if (SteadyNow() >= deadline) return Error{kTimedOut, reply.error().message};
    Nap(kPause);
  }
}

Status GreetTracker(const StatePlace& place, SteadyTime deadline) {
  const Request hello{op::Hello{}};
  const Result<Reply> reply = AskTracker(place, hello, deadline);
  if (!reply.ok() || !IsOlderVersion(reply->version, kVersion)) return reply.status();
  if (Result<Channel> old = Channel::Connect(place); old.ok()) {
    (void)old->Ask({op::Stop{}}, deadline);
    (void)old->ReadLine(deadline);  // Fails when it has gone.
  }
  return AskTracker(place, hello, deadline).status();
}

}  // namespace shmwarden
