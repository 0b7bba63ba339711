#include "tracker/cli/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/process.h"
#include "tracker/cli/command.h"
#include "tracker/cli/descendants.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/process_name.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

void LeaveWrappersGroup() {
  // With a parent in another group of its session, the command could be stopped by a Ctrl-Z that
  // the kernel ignores where no shell is there to continue it.
  if (getpgrp() == getsid(0)) {
    setsid();
  } else {
    setpgid(0, 0);
  }
  // It only has to wake us, and this is the one signal that is not passed on.
  prctl(PR_SET_PDEATHSIG, SIGCHLD);
}

// Reaps those that have ended.
bool HasDescendants() {
  for (int empty_looks = 0; empty_looks < 2; ++empty_looks) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
    }
    if (reaped < 0) return false;
    // A child that /proc does not show must be taken for the user's.
    if (!Exists("/proc/self") || !FindDescendants(getpid()).empty()) return true;
  }
  return false;
}

// The last to end has no parent left but us, so there is a SIGCHLD for it. The period is for one
// that was about to become a tracker.
void AwaitDescendants() {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  const timespec period{.tv_sec = 5};
  while (HasDescendants()) sigtimedwait(&child_ended, nullptr, &period);
}

int StartCommand(pid_t wrapper, const std::vector<std::string>& program, const Keeping& keeping) {
  for (const settings::Setting& variable : settings::kPidsOfService) {
    if (variable.Is(Concat(wrapper).c_str())) variable.Set(Concat(getpid()).c_str());
  }
  for (const int fd : keeping.descriptors) CopyForExec(fd).Release();
  return Exec(program);
}

// The wrapper ends at once, as the command has. `news` tells it how, since we stay.
void SendWrapperAway(pid_t wrapper, const Fd& news, int ending) {
  if (getppid() == wrapper && write(news.get(), &ending, sizeof ending) > 0) kill(wrapper, SIGCHLD);
  // Nobody is to wait for the end of our output, or find a mount busy, on our account.
  if (fcntl(STDERR_FILENO, F_GETFD) == 0) dup2(Open("/dev/null", O_WRONLY).get(), STDERR_FILENO);
  (void)!chdir("/");
}

int Keep(pid_t wrapper, const Fd& news, const std::vector<std::string>& program,
         const Keeping& keeping) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_t command = 0;
  bool has_let_go = false;
  WrapperRelay relay(wrapper);
  Watching watching{
      .helper = wrapper, .drops_inherited = true, .relay = &relay, .only_execs = true};
  watching.after_fork = [&](pid_t child) {
    command = child;
    LeaveWrappersGroup();
    TakeName("keeper", WithArguments::kNo);
  };
  watching.at_once = [&](int ending, bool is_alone) {
    has_let_go = is_alone || (WIFEXITED(ending) && !keeping.always_awaits_descendants);
    if (has_let_go) keeping.let_go();
    relay.TakeTerminalBack(command);
  };
  const int ending = RunAndWatch([&] { return StartCommand(wrapper, program, keeping); }, watching);
  if (!has_let_go) {
    if (HasDescendants()) {
      SendWrapperAway(wrapper, news, ending);
      AwaitDescendants();
    }
    keeping.let_go();
  }
  return ExitLike(ending);
}

}  // namespace

int RunWithKeeper(const std::vector<std::string>& program, const Keeping& keeping) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    Complain(SystemError("cannot make a pipe").message);
    return kCannotRun;
  }
  const Fd heard(ends[0]);
  const Fd news(ends[1]);
  int told = 0;
  bool was_told = false;
  const int ending = RunAndWatch(
      [&, wrapper = getpid()] { return Keep(wrapper, news, program, keeping); },
      {.is_program = false,
       .drops_inherited = true,
       .after_fork = [](pid_t /*keeper*/) { TakeName("wrapper", WithArguments::kYes); },
       .gives_up = [&] { return was_told = read(heard.get(), &told, sizeof told) > 0; }});
  return ExitLike(was_told ? told : ending);
}

// An orphan has the keeper for its parent too, but a fork has cleared its signal.
bool IsCommandOf(int32_t wrapper) {
  int on_parents_death = 0;
  const auto keeper = ReadStat(getppid());
  return prctl(PR_GET_PDEATHSIG, &on_parents_death) == 0 && on_parents_death == SIGKILL && keeper &&
         Concat("/proc/", keeper->parent) == ProcDirectory(wrapper);
}

}  // namespace shmwarden
