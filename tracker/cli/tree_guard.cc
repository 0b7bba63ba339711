#include "tracker/cli/tree_guard.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "common/base/clock.h"
#include "common/sys/process.h"
#include "tracker/cli/command.h"
#include "tracker/cli/descendants.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

constexpr Duration kTimeToExit = 5s;
// A process can be stuck in a driver, or be root's by now.
constexpr Duration kTimeToDie = 10s;
constexpr Duration kLookAtTreeEvery = 10ms;

// Sends `number` to those that it finds: at each look, or only at the first. Says whether all have
// gone. One look can miss a process whose parent is just exiting, so that takes two in a row.
bool SignalUntilGone(int number, bool only_once, Duration patience) {
  const SteadyTime deadline = SteadyNow() + patience;
  bool may_signal = true;
  for (int empty_looks = 0; empty_looks < 2;) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const std::vector<ProcessKey> tree = FindDescendants(getpid());
    empty_looks = tree.empty() ? empty_looks + 1 : 0;
    if (tree.empty()) continue;
    if (SteadyNow() >= deadline) return false;
    for (const ProcessKey& process : may_signal ? tree : std::vector<ProcessKey>()) {
      if (Signal(process, number)) Signal(process, SIGCONT);
    }
    may_signal = !only_once;
    Nap(kLookAtTreeEvery);
  }
  return true;
}

int GuardTree(pid_t parent, const std::function<int()>& child) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const auto leave_group = [](pid_t /*child*/) {
    setpgid(0, 0);
    // It only has to wake us, and this is the one signal that is not passed on.
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
  };
  const int ending =
      RunAndWatch(child, {.helper = parent, .after_fork = leave_group, .gives_up = [&] {
                            return getppid() != parent;
                          }});
  // What a handler of SIGTERM starts to tidy up is not signalled in its turn.
  if (!SignalUntilGone(SIGTERM, true, kTimeToExit) &&
      !SignalUntilGone(SIGKILL, false, kTimeToDie)) {
    (void)signal(SIGTTOU, SIG_IGN);
    Complain("warning: --kill-tree has left a process that is stuck, or is another user's");
  }
  return ExitLike(ending);
}

}  // namespace

int RunAndEndTree(const std::function<int()>& child, const std::function<void(pid_t)>& after_fork) {
  if (!Exists("/proc/self")) Complain("warning: --kill-tree cannot find any process without /proc");
  return RunAndWatch([&, parent = getpid()] { return GuardTree(parent, child); },
                     {.is_program = false, .after_fork = after_fork});
}

}  // namespace shmwarden
