#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/object_name.h"
#include "common/sys/installation.h"
#include "common/sys/settings.h"
#include "libclient/link/launcher.h"
#include "libclient/link/session.h"
#include "libclient/objects/claims.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/program.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"

namespace shmwarden {
namespace {

constexpr Duration kProgressPatience = 1500ms;
constexpr size_t kLeaksNamed = 50;

void Prepend(const settings::Setting& variable, const std::string& entry) {
  const std::string list = variable.Get();
  if ((list + ":").starts_with(entry + ":")) return;
  variable.Set((list.empty() ? entry : fmt::format("{}:{}", entry, list)).c_str());
}

// It waits for as long as room keeps coming back, and no longer. If there is no tracker to be had,
// the shim will say so.
void ReclaimLeftovers() {
  const StatePlace place = StatePlace::OfThisProcess();
  if (!HasState(place)) return;
  for (FreeSpace before = FreeSpaceInShm();;) {
    const Result<Reply> swept =
        AskTracker(place, {op::Sweep{}}, SteadyNow() + kProgressPatience, Patience::kWhileItTicks);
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

Status PreloadEverywhere(const std::vector<std::string>& globs) {
  const Result<std::string> library = FindPreloadLibrary();
  SHMWARDEN_TRY(library);
  if (library->find_first_of(": ") != std::string::npos) {
    return Error{
        kUnavailable,
        fmt::format("LD_PRELOAD cannot hold {}; install shmwarden in a path with no space or colon",
                    Quoted(*library))};
  }
  std::vector<std::string> patterns;
  for (const std::string& glob : globs) {
    Result<std::string> pattern = ResolveName(Kind::kFile, glob);
    SHMWARDEN_TRY(pattern);
    patterns.push_back(std::move(*pattern));
  }
  const Result<int> job_file = Session()->OpenTreeJob();
  SHMWARDEN_TRY(job_file);
  fcntl(*job_file, F_SETFD, 0);
  settings::kJob.Set(JobText(Session()->job()).c_str());
  settings::kJobFile.Set(ReadLink(ProcPath(*job_file)).value_or("").c_str());
  StartNotes();
  settings::kFiles.Set(Join(patterns, "\n").c_str());
  Prepend(settings::kPreload, *library);
  return {};
}

int StartProgram(const Arguments& arguments) {
  const bool native = arguments.Has("--native") || arguments.Has("--files");
  if (native && !settings::IsSwitchedOff()) {
    const Status preloaded = PreloadEverywhere(arguments.All("--files"));
    if (!preloaded.ok())
      Complain("warning: running without --native: " + preloaded.error().message);
  }
  return Exec(arguments.program);
}

Result<std::vector<std::string>> FindLeaks(uint64_t run) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(remote->Sweep());
  // In this order, what is reclaimed in between shows twice and not never.
  const auto resources = remote->Resources({.run = run});
  const auto history = remote->History({.run = run});
  SHMWARDEN_TRY(resources);
  SHMWARDEN_TRY(history);
  std::vector<std::string> leaks;
  const auto add = [&](const auto& row, int32_t pid, const std::string& command) {
    leaks.push_back(fmt::format("{} ({}), made by {}{}{}", Describe(row.kind, row.name),
                                HumanBytes(row.bytes), DescribeProcess(pid, command),
                                row.origin.empty() ? "" : " at ", Printable(row.origin)));
  };
  for (const HistoryRow& row : *history) {
    const bool asked_for = row.cause == Cause::kCountReachedZero || row.cause == Cause::kCleaned;
    if (!asked_for) add(row, row.owner_pid, row.owner_command);
  }
  for (const ResourceView& row : *resources) {
    if (row.state != state::kKept && row.state != state::kExpected)
      add(row, row.owner.pid, row.owner.command);
  }
  return leaks;
}

bool ReportLeaks(uint64_t run) {
  const Result<std::vector<std::string>> leaks = FindLeaks(run);
  if (!leaks.ok()) Complain("cannot check for leaks: " + leaks.error().message);
  if (!leaks.ok() || leaks->empty()) return !leaks.ok();
  std::string report = fmt::format("the program left {}:", Counted(leaks->size(), "object"));
  for (size_t index = 0; index < std::min(leaks->size(), kLeaksNamed); ++index) {
    report += "\n  " + leaks->at(index);
  }
  if (leaks->size() > kLeaksNamed) report += "\n  ... `shmwarden history` has the rest";
  Complain(report);
  return true;
}

// When pid 1 exits, the kernel kills every other process, the tracker among them. Doing that a
// moment sooner leaves time to reclaim what they held.
void EndContainer() {
  kill(-1, SIGKILL);
  while (waitpid(-1, nullptr, __WALL) > 0) {
  }
  ReclaimLeftovers();
}

Result<int> Run(const Arguments& arguments) {
  if (const Status shim = PutShimOnPath(); !shim.ok()) Complain("warning: " + shim.error().message);
  const bool off = settings::IsSwitchedOff();
  if (!off) settings::kSwitch.Set("1");
  if (arguments.Has("--lifetime")) settings::kLifetime.Set(arguments.Get("--lifetime").c_str());
  if (arguments.Has("--kill-orphans")) settings::kKillOrphans.Set("1");
  if (!off) ReclaimLeftovers();

  const bool checks = arguments.Has("--fail-on-leak");
  if (!checks && getpid() != 1) return StartProgram(arguments);
  const uint64_t run = Hash(fmt::format("{} {}", getpid(), Nanoseconds(SystemNow()))) >> 1 | 1;
  if (checks) settings::kRun.Set(Hex(run).c_str());
  const int ending = RunAndWatch([&] { return StartProgram(arguments); });
  if (getpid() == 1 && !off) EndContainer();
  const bool leaked = checks && ReportLeaks(run);
  return leaked && ending == 0 ? kLeaked : ExitLike(ending);
}

}  // namespace

Command RunCommand() {
  return {"run",
          "Run a program, and reclaim what it leaves when it dies",
          "Every Python under it uses shmwarden in place of its own resource tracker. What an "
          "earlier run left is reclaimed first. The exit status is the program's.",
          {LifetimeOption("When its objects are removed"),
           {"--native", "", "Also track programs that are not Python, through LD_PRELOAD"},
           {"--files", "GLOB", "Also track new files whose paths match. Implies --native",
            Option::kMany},
           {"--kill-orphans", "", "End the workers that outlive their main process"},
           {"--fail-on-leak", "", "Name what it did not remove itself, and exit non-zero"}},
          Run,
          true};
}

}  // namespace shmwarden
