#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/installation.h"
#include "common/sys/settings.h"
#include "libclient/link/launcher.h"
#include "tracker/cli/command.h"
#include "tracker/cli/leak_check.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/program.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/run_report.h"
#include "tracker/cli/run_rules.h"
#include "tracker/cli/run_start.h"
#include "tracker/cli/tree_guard.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

constexpr Duration kProgressPatience = 1500ms;

// It waits for as long as room keeps coming back, and no longer. If there is no tracker to be had,
// the shim will say so.
void ReclaimLeftovers(bool hurry) {
  const StatePlace place = StatePlace::OfThisProcess();
  if (!HasState(place)) return;
  for (FreeSpace before = FreeSpaceInShm();;) {
    const Result<Reply> swept = AskTracker(
        place, {op::Sweep{hurry}}, SteadyNow() + kProgressPatience, Patience::kWhileItTicks);
    if (!swept.Is(ETIMEDOUT)) return;
    const FreeSpace now = FreeSpaceInShm();
    if (now.free <= before.free && now.free_inodes <= before.free_inodes) return;
    before = now;
  }
}

Status PutShimOnPath() {
  const Result<std::string> package = FindPythonPackage();
  SHMWARDEN_TRY(package);
  // Python would take the two halves for two directories, and load code from both.
  if (package->find(':') != std::string::npos) {
    return Error{kUnavailable,
                 fmt::format("PYTHONPATH cannot hold {}; install shmwarden in a path with no colon",
                             Quoted(*package))};
  }
  Prepend(settings::kPythonPath, *package + "/_boot");
  return {};
}

// When pid 1 exits, the kernel kills every other process, the tracker among them. Doing that a
// moment sooner leaves time to reclaim what they held.
void EndContainer() {
  kill(-1, SIGKILL);
  while (waitpid(-1, nullptr, __WALL) > 0) {
  }
  ReclaimLeftovers(/*hurry=*/true);
}

Result<int> RunProgram(const Arguments& arguments) {
  SHMWARDEN_TRY(CheckRuleFlags(arguments));
  if (const Status shim = PutShimOnPath(); !shim.ok()) Complain("warning: " + shim.error().message);
  const bool off = settings::IsSwitchedOff();
  if (!off) settings::kSwitch.Set("1");
  if (arguments.Has("--lifetime")) settings::kLifetime.Set(arguments.Get("--lifetime").c_str());
  if (arguments.Has("--kill-orphans")) settings::kKillOrphans.Set("1");
  // A program that is restarted at once may need the room that its last tensors take.
  if (const FreeSpace space = FreeSpaceInShm(); !off) ReclaimLeftovers(space.used() > space.free);

  const auto start = [&] { return StartRun(arguments); };
  const bool ends_tree = arguments.Has("--kill-tree");
  std::optional<LeakCheck> check;
  if (arguments.Has("--fail-on-leak")) check.emplace();
  std::optional<RunReport> report;
  if (arguments.Has("--report")) report.emplace();
  if (!check && !report && !ends_tree && getpid() != 1) return start();
  const auto after_fork = [&](pid_t /*child*/) {
    if (report) report->StartWatching();
  };
  const int ending =
      ends_tree ? RunAndEndTree(start, after_fork) : RunAndWatch(start, {.after_fork = after_fork});
  if (report) report->Print(ending);
  if (getpid() == 1 && !off) EndContainer();
  const bool leaked = check && check->Report();
  if (check && !leaked && ending == 0) check->WarnIfBlind();
  check.reset();
  return leaked && ending == 0 ? kLeaked : ExitLike(ending);
}

}  // namespace

Command RunCommand() {
  return {
      "run",
      "Run a program, and reclaim what it leaves when it dies",
      "Every Python under it uses shmwarden in place of its own resource tracker. What any "
      "program makes without registering it is recorded with its maker, and is reclaimed if "
      "`shmwarden rules` or a flag says so. A GLOB with no slash is a name in /dev/shm. What "
      "an earlier run left is reclaimed first. The exit status is the program's.",
      {{"--reclaim", "GLOB", "Reclaim what it makes under these names", Option::kMany},
       {"--keep", "GLOB", "Never reclaim what it makes under these names", Option::kMany},
       {"--native", "", "Reclaim all that it makes in /dev/shm and System V, when it has ended"},
       {"--files", "GLOB", "Also new files whose paths match. Implies --native", Option::kMany},
       {"--tmpdir", "", "Give it a TMPDIR that is removed when it has ended"},
       {"--kill-tree", "", "When it ends, end all that it has started"},
       {"--kill-orphans", "", "End Python's workers that outlive their main process"},
       {"--fail-on-leak", "",
        "Name what it registered, or a flag reclaims, and did not remove; exit non-zero"},
       {"--report", "", "When it ends, print the peak use of /dev/shm and who held it"},
       {"--no-preload", "", "Load no library into it, and so see only what it registers"},
       LifetimeOption("When the objects that it registers are removed")},
      RunProgram,
      true};
}

}  // namespace shmwarden
