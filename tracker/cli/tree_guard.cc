#include "tracker/cli/tree_guard.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <vector>

#include "common/base/clock.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "libclient/link/own_processes.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

constexpr Duration kTimeToExit = 5s;
// A process can be stuck in a driver, or be root's by now.
constexpr Duration kTimeToDie = 10s;
constexpr Duration kLookAtTreeEvery = 10ms;

// A tracker that one of them has started is not theirs, and has their objects to reclaim.
std::vector<ProcessKey> FindDescendants() {
  std::multimap<int32_t, std::pair<ProcessKey, Listed>> by_parent;
  const std::vector<Listed> listed = OtherProcesses();
  // /proc may have been mounted for an outer pid namespace, and then gives parents by its numbers.
  const auto number_of = [](const std::string& directory) { return std::stoi(LeafOf(directory)); };
  for (const Listed& one : listed) {
    if (const auto stat = ReadStatIn(one.directory))
      by_parent.insert({stat->parent, {{one.pid, stat->start}, one}});
  }
  std::vector<ProcessKey> found;
  std::vector<std::string> parents{"/" + ReadLink("/proc/self").value_or("-1")};
  while (!parents.empty()) {
    const auto [first, last] = by_parent.equal_range(number_of(parents.back()));
    parents.pop_back();
    for (auto next = first; next != last; ++next) {
      const auto& [key, one] = next->second;
      if (IsDetachedTracker(one.directory) || IsGuardian(one.directory)) continue;
      parents.push_back(one.directory);
      if (!HasEnded(key)) found.push_back(key);
    }
    by_parent.erase(first, last);
  }
  return found;
}

// Sends `number` to those that it finds: at each look, or only at the first. Says whether all have
// gone. One look can miss a process whose parent is just exiting, so that takes two in a row.
bool SignalUntilGone(int number, bool only_once, Duration patience) {
  const SteadyTime deadline = SteadyNow() + patience;
  bool may_signal = true;
  for (int empty_looks = 0; empty_looks < 2;) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const std::vector<ProcessKey> tree = FindDescendants();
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
  const auto leave_group = [] {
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

int RunAndEndTree(const std::function<int()>& child, const std::function<void()>& after_fork) {
  if (!Exists("/proc/self")) Complain("warning: --kill-tree cannot find any process without /proc");
  return RunAndWatch([&, parent = getpid()] { return GuardTree(parent, child); },
                     {.is_program = false, .after_fork = after_fork});
}

}  // namespace shmwarden
