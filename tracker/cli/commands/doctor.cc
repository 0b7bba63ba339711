#include <fmt/format.h>
#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "common/sys/file_system.h"
#include "common/sys/installation.h"
#include "common/sys/settings.h"
#include "tracker/cli/command.h"
#include "tracker/cli/kernel_checks.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/program.h"
#include "tracker/cli/remote.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

constexpr uint64_t kDockerDefaultBytes = uint64_t{64} << 20;
constexpr uid_t kFirstOrdinaryUid = 1000;
constexpr size_t kReasonsNamed = 5;

std::string OutputOf(const std::vector<std::string>& program) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const Fd reader(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    _exit(Exec(program));
  }
  close(ends[1]);
  std::string output = ReadAll(reader.get(), 4096).value_or("");
  if (child > 0) waitpid(child, nullptr, 0);
  return output.substr(0, output.find('\n'));
}

Finding CheckShim(const std::string& python) {
  const Result<std::string> package = FindPythonPackage();
  if (!package.ok()) return {"shim", Finding::kProblem, package.error().message};
  const std::string state = OutputOf({python, *package + "/_switch.py", "state"});
  if (state.starts_with("on ")) return {"shim", Finding::kOk, state};
  if (state.starts_with("off ")) {
    return {"shim", Finding::kNote, state,
            settings::IsSwitchedOff()
                ? "unset SHMWARDEN, which keeps it off"
                : "start programs with `shmwarden run`, or run `shmwarden enable` once"};
  }
  return {"shim", state.ends_with("not found") ? Finding::kNote : Finding::kProblem, state,
          "name a CPython of 3.9 or later with --python"};
}

// The library starts the tracker for every program, and may refuse a file that this one runs from.
Status CheckLibraryCanStartIt() {
  const Result<std::string> package = FindPythonPackage();
  const auto library = package.ok() ? RealPath(*package + "/libshmwarden.so") : std::nullopt;
  return library ? FindProgramAs(*library).status() : Status();
}

Finding CheckTracker() {
  if (const Status startable = CheckLibraryCanStartIt(); !startable.ok())
    return {"tracker", Finding::kProblem, startable.error().message};
  Result<Remote> remote = Remote::Open(Remote::kToRecover);
  const Result<StatusView> status = remote.ok() ? remote->GetStatus() : remote.error();
  if (!status.ok()) return {"tracker", Finding::kProblem, status.error().message};
  if (!status->warnings.empty()) {
    return {"tracker", Finding::kNote, Join(status->warnings, "; "), "its log is " + status->log};
  }
  if (status->running)
    return {"tracker", Finding::kOk, fmt::format("running as process {}", status->pid)};
  std::string place = StatePlace::OfThisProcess().FindRoot();
  while (!Exists(place)) place = ParentOf(place);
  if (access(place.c_str(), W_OK | X_OK) == 0)
    return {"tracker", Finding::kOk, "starts when needed"};
  return {"tracker", Finding::kProblem, "cannot write to " + place,
          "set SHMWARDEN_DIR to a local directory of your own"};
}

Finding CheckEvidence() {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  const auto resources = remote.ok() ? remote->Resources() : remote.error();
  if (!resources.ok()) return {"objects", Finding::kNote, "the tracker cannot be asked"};
  std::map<std::string, size_t> reasons;
  for (const ResourceView& resource : *resources) {
    if (!resource.reason.empty()) ++reasons[resource.reason];
  }
  if (reasons.empty()) return {"objects", Finding::kOk, "none waits or is in doubt"};
  std::vector<std::string> lines;
  for (const auto& [reason, count] : reasons) {
    if (lines.size() < kReasonsNamed) lines.push_back(fmt::format("{} spared: {}", count, reason));
  }
  return {"objects", Finding::kNote, Join(lines, "; "),
          "`shmwarden ls` lists them, and `shmwarden why NAME` says what to do"};
}

Finding CheckStatePlace() {
  const StatePlace place = StatePlace::OfThisProcess();
  std::string directory = place.FindRoot();
  while (!Exists(directory)) directory = ParentOf(directory);
  const size_t elsewhere = place.CountScopesElsewhere();
  if (elsewhere == 0 && FileSystemOf(Open(directory, O_PATH).get()) != FileSystem::kOther)
    return {"state", Finding::kOk, "on this machine's own file system"};
  return {"state", Finding::kNote,
          elsewhere == 0 ? "on a file system that other machines may share"
                         : fmt::format("{} of other machines, which only those can sweep",
                                       Counted(elsewhere, "scope")),
          "set SHMWARDEN_DIR to a local directory, or unset it"};
}

Finding CheckRoom() {
  const FreeSpace space = FreeSpaceInShm();
  const std::string detail =
      fmt::format("{} free of {}", HumanBytes(space.free), HumanBytes(space.size));
  if (space.free < space.size / 10) {
    return {"/dev/shm", Finding::kProblem, detail, "`shmwarden du` shows what fills it"};
  }
  if (space.size > kDockerDefaultBytes || space.size == 0)
    return {"/dev/shm", Finding::kOk, detail};
  return {"/dev/shm", Finding::kNote, detail,
          "data loaders need more: use docker run --shm-size, or an emptyDir with medium: Memory"};
}

// The last setting wins, and logind's default is yes.
bool LogindRemovesIpc() {
  bool removes = true;
  for (const char* pattern : {"/usr/lib/systemd/logind.conf", "/etc/systemd/logind.conf",
                              "/{usr/lib,run,etc}/systemd/logind.conf.d/*.conf"}) {
    glob_t files{};
    glob(pattern, GLOB_BRACE, nullptr, &files);
    for (const char* file : std::span(files.gl_pathv, files.gl_pathc)) {
      std::string text = ReadFile(file, size_t{1} << 20).value_or("");
      std::erase(text, ' ');
      for (const std::string_view line : Split(text, '\n')) {
        if (!line.starts_with("RemoveIPC=")) continue;
        removes = !line.ends_with("=no") && !line.ends_with("=false") && !line.ends_with("=0") &&
                  !line.ends_with("=off");
      }
    }
    globfree(&files);
  }
  return removes;
}

Finding CheckRemoveIpc() {
  if (!Exists("/run/systemd/seats")) return {"RemoveIPC", Finding::kOk, "logind does not run here"};
  if (geteuid() < kFirstOrdinaryUid)
    return {"RemoveIPC", Finding::kOk, "does not apply to system users"};
  if (!LogindRemovesIpc()) return {"RemoveIPC", Finding::kOk, "off"};
  return {"RemoveIPC", Finding::kNote,
          "on: your last logout deletes your shared memory, in use or not",
          "run `loginctl enable-linger`, or set RemoveIPC=no in /etc/systemd/logind.conf"};
}

Result<int> Diagnose(const Arguments& arguments) {
  std::vector<Finding> findings{CheckShim(ChoosePython(arguments.Get("--python"))),
                                CheckTracker(),
                                CheckEvidence(),
                                CheckStatePlace(),
                                CheckRoom(),
                                CheckRemoveIpc()};
  std::ranges::move(CheckKernel(), std::back_inserter(findings));
  const bool healthy = std::ranges::count(findings, Finding::kProblem, &Finding::level) == 0;
  if (arguments.Has("--json")) {
    PrintJsonArray(findings);
    return healthy ? kSuccess : kFailure;
  }
  constexpr std::array kColours{Colour::kGreen, Colour::kYellow, Colour::kRed};
  for (Finding& finding : findings) {
    std::string level = NameOf(finding.level);
    level.resize(9, ' ');
    finding.check.resize(15, ' ');
    Print(fmt::format("{}{}{}\n", Coloured(level, kColours.at(finding.level)), finding.check,
                      Printable(finding.detail)));
    if (!finding.advice.empty()) Print(fmt::format("{:9}-> {}\n", "", Printable(finding.advice)));
  }
  return healthy ? kSuccess : kFailure;
}

}  // namespace

Command DoctorCommand() {
  return {"doctor",
          "Check this machine and this Python, and say what to do",
          "It exits with 1 if it finds a problem. A note is no problem.",
          {JsonOption(), {"--python", "EXE", "The interpreter to check (python3)"}},
          Diagnose};
}

}  // namespace shmwarden
