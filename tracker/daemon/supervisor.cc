#include "tracker/daemon/supervisor.h"
#include <fmt/format.h>

#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <vector>

#include "common/base/check.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "tracker/daemon/daemon.h"

namespace shmwarden {
namespace {

constexpr Duration kFirstBackOff = 10ms;
constexpr Duration kLongestBackOff = 2s;
constexpr Duration kHealthyLife = 1s;
// For the tracker's own files, and for removals.
constexpr rlim_t kOwnDescriptors = 40;
constexpr rlim_t kFewestToShare = 12;

// We serve all of the user's programs, so the limits of the one that started us are not for us.
void RaiseLimits() {
  for (const auto resource : {RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_NPROC}) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(resource, &limit) == 0) continue;
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

std::vector<gid_t> Groups() {
  std::vector<gid_t> groups(static_cast<size_t>(std::max(getgroups(0, nullptr), 0)));
  (void)!getgroups(static_cast<int>(groups.size()), groups.data());
  return groups;
}

// A program that has only called seteuid could take its rights back. We have no use for them, and
// with them we could not be examined, and so would look like a member of each job.
void BecomeEffectiveUser() {
  if (getuid() == geteuid() && getgid() == getegid()) return;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  // Groups that include root's were not chosen for this user.
  if (std::ranges::count(Groups(), gid_t{0}) > 0 && seteuid(0) == 0) setgroups(0, nullptr);
  const bool has_group = setresgid(group, group, group) == 0;
  SHMWARDEN_CHECK(setresuid(user, user, user) == 0 || geteuid() == user);
  // Whoever may examine us could also borrow our groups.
  const bool has_no_other = std::ranges::all_of(Groups(), [&](gid_t one) { return one == group; });
  if (has_group && getuid() == user && has_no_other) prctl(PR_SET_DUMPABLE, 1);
}

// How many descriptors can go to clients.
Result<size_t> RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur >= kOwnDescriptors + kFewestToShare) {
    return std::min<rlim_t>(limit.rlim_cur, 1 << 20) - kOwnDescriptors;
  }
  return Error{kLimit,
               fmt::format("the limit of {} open files is too low; raise ulimit -n to {} or more",
                           limit.rlim_cur, kOwnDescriptors + kFewestToShare)};
}

int Fail(const Fd& report, const Error& error) {
  const std::string line = report ? error.message : fmt::format("shmwarden: {}\n", error.message);
  (void)!write(report ? report.get() : STDERR_FILENO, line.data(), line.size());
  return EXIT_FAILURE;
}

Result<Fd> HoldScope(const StatePlace& place) {
  Result<StateDir> dir = place.Enter();
  SHMWARDEN_TRY(dir);
  return std::move(dir->lock);
}

// An exception must not come back as an exit status, which would be taken for a deliberate one.
int Serve(const ServeOptions& options, Fd report) noexcept {
  const Result<size_t> descriptors = RaiseDescriptorLimit();
  if (!descriptors.ok()) return Fail(report, descriptors.error());
  InstanceLock instance_lock(options.place);
  const Result<bool> taken = instance_lock.Take();
  if (!taken.ok()) return Fail(report, taken.error());
  if (!*taken) return EXIT_SUCCESS;
  Daemon tracker(options, instance_lock, *descriptors);
  if (const Status opened = tracker.Open(); !opened.ok()) return Fail(report, opened.error());
  report = Fd();
  StopAtFailedChecks();
  tracker.Run();
  return EXIT_SUCCESS;
}

void LogLastWords(const char* why) noexcept {
  try {
    LogWarning(std::string("stopping: ") + why);
  } catch (const std::bad_alloc&) {
    return;  // It must stop all the same.
  }
}

// Passes signals on until the tracker has gone, and notes the last of them.
int AwaitTracker(pid_t tracker, const sigset_t& signals, int& ending_signal) {
  int status = 0;
  if (ending_signal != 0) kill(tracker, ending_signal);
  while (waitpid(tracker, &status, WNOHANG) == 0) {
    const int number = sigwaitinfo(&signals, nullptr);
    if (number > 0 && number != SIGCHLD) kill(tracker, ending_signal = number);
  }
  return status;
}

}  // namespace

void StopAtFailedChecks() {
  OnFailedCheck([](const CheckFailure& failure) {
    LogLastWords(failure.what());
    _exit(EX_SOFTWARE);
  });
  std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::exception& failure) {
      LogLastWords(failure.what());
    }
    _exit(EX_SOFTWARE);
  });
}

int Supervise(const ServeOptions& options) {
  Fd report(options.report_fd);
  if (options.detached) RaiseLimits();
  BecomeEffectiveUser();
  umask(077);
  (void)!chdir("/");
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);
  (void)signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, SIGHUP, SIGINT}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  // Between two trackers, this keeps the scope from looking abandoned.
  const Result<Fd> scope = HoldScope(options.place);
  if (!scope.ok()) return Fail(report, scope.error());

  int ending_signal = 0;
  for (Duration back_off = 0s;;) {
    const SteadyTime started = SteadyNow();
    const pid_t tracker = fork();
    if (tracker == 0) return Serve(options, std::move(report));
    if (tracker < 0 && report) return Fail(report, SystemError("cannot fork the tracker"));
    report = Fd();
    if (tracker > 0) {
      const int status = AwaitTracker(tracker, signals, ending_signal);
      if (WIFEXITED(status) && WEXITSTATUS(status) != EX_SOFTWARE) return WEXITSTATUS(status);
    }
    if (SteadyNow() - started > kHealthyLife) back_off = 0s;
    Nap(back_off);
    back_off = std::clamp(2 * back_off, kFirstBackOff, kLongestBackOff);
    if (!options.place.OpenScope().ok()) return EXIT_FAILURE;
  }
}

}  // namespace shmwarden
