#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "common/base/text.h"
#include "libclient/link/notice.h"
#include "tracker/cli/command.h"
#include "tracker/cli/keeper.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/process_name.h"
#include "tracker/cli/slot_command.h"
#include "tracker/stage/staging.h"

namespace shmwarden {
namespace {

// For a log, where no line can be written over.
constexpr Duration kLogProgressEvery = 5s;
constexpr Duration kWaitWorthTelling = 400ms;
constexpr Duration kLookAtPythonEvery = 50ms;

// Python writes to our input when it is done, and its death closes that.
bool IsPythonDone(int patience_ms) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, patience_ms) == 1;
}

class StageReport final : public StageWatcher {
 public:
  StageReport(const Arguments& arguments, const StagePlace& place)
      : place_(place.path),
        is_quiet_(arguments.Has("--quiet")),
        is_for_python_(arguments.Has("--for-python")) {}

  Status GoOn() override {
    if (!is_for_python_ || SteadyNow() < next_look_) return {};
    next_look_ = SteadyNow() + kLookAtPythonEvery;
    return IsPythonDone(0) ? SystemError("the copy is no longer wanted", ECANCELED) : Status();
  }

  void WaitsFor(const std::string& what) override {
    if (!waits_since_) waits_since_ = SteadyNow();
    if (is_quiet_ || SteadyNow() - *waits_since_ < kWaitWorthTelling) return;
    if (std::exchange(told_of_, what) != what) Complain("waiting for " + what);
  }

  void Begins(const Survey& survey) override {
    if (!survey.special_file.empty()) {
      Complain(fmt::format("warning: FIFOs, sockets and devices are left out, such as {}",
                           Quoted(survey.special_file)));
    }
    if (is_quiet_) return;
    Complain(fmt::format("copying {} in {} to {}", HumanBytes(survey.bytes),
                         Counted(survey.files, "file"), Quoted(place_)));
    line_.emplace();
    next_entry_ = isatty(STDERR_FILENO) != 0 ? kNever : SteadyNow() + kLogProgressEvery;
  }

  void HasCopied(uint64_t bytes, const Survey& survey) override {
    if (!line_) return;
    const std::string text =
        fmt::format("copied {} of {} ({}%)", HumanBytes(bytes), HumanBytes(survey.bytes),
                    std::min<uint64_t>(bytes * 100 / std::max<uint64_t>(survey.bytes, 1), 100));
    line_->Show(text);
    if (SteadyNow() < next_entry_) return;
    next_entry_ = SteadyNow() + kLogProgressEvery;
    Complain(text);
  }

 private:
  std::string place_;
  bool is_quiet_;
  bool is_for_python_;
  SteadyTime next_look_;
  std::optional<SteadyTime> waits_since_;
  std::string told_of_;
  std::optional<Progress> line_;
  SteadyTime next_entry_ = kNever;
};

struct Staged {
  StagePlace place;
  StagedCopy copy;

  void Leave() {
    if (const Status left = Unstage(copy, place); !left.ok())
      Complain("warning: " + left.error().message);
  }
};

Result<Staged> StageAsAsked(const Arguments& arguments) {
  const Result<Duration> timeout = ParseDuration(arguments.Get("--timeout", "0"), "--timeout");
  SHMWARDEN_TRY(timeout);
  Result<StagePlace> place = StagePlace::At(arguments.Get("PLACE"));
  SHMWARDEN_TRY(place);
  StageReport report(arguments, *place);
  Result<StagedCopy> copy = Stage(arguments.Get("SOURCE"), *place, SteadyNow() + *timeout, report);
  SHMWARDEN_TRY(copy);
  TellIfUntracked();
  return Staged{std::move(*place), std::move(*copy)};
}

// _stage.py reads the answer.
int StageForPython(const Arguments& arguments) {
  // The program may handle these, and go on reading the copy.
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE})
    (void)signal(number, SIG_IGN);
  Result<Staged> staged = StageAsAsked(arguments);
  Print(staged.ok() ? Concat(0, '\0', staged->place.path, '\0', staged->place.record, '\0')
                    : Concat(staged.error().code.number, '\0', staged.error().message, '\0', '\0'));
  (void)fflush(stdout);
  clearerr(stdout);
  if (!staged.ok()) return kFailure;
  TakeName("holder", WithArguments::kYes);
  while (!IsPythonDone(-1)) {
  }
  staged->Leave();
  return kSuccess;
}

Result<int> RunWithCopy(const Arguments& arguments) {
  if (arguments.Has("--for-python")) return StageForPython(arguments);
  Result<Staged> staged = StageAsAsked(arguments);
  if (!staged.ok()) return ExitAfterWait(staged.error());
  return RunWithKeeper(arguments.program, {.descriptors = staged->copy.descriptors(),
                                           .always_awaits_descendants = true,
                                           .let_go = [&] { staged->Leave(); }});
}

}  // namespace

Command StageCommand() {
  return {
      "stage",
      "Run a command with a copy of a data set that jobs share",
      "SOURCE is copied to PLACE once, however many jobs ask for it, and appears there whole. "
      "The copy is removed, with whatever has been written into it, when the last of those jobs "
      "and their children have ended. A PLACE that this command did not make is never touched.",
      {{"--timeout", "DURATION",
        "If SOURCE has changed, wait so long for the jobs that use the older copy (0)"},
       {"--quiet", "", "Show no progress"},
       {.name = "--for-python", .hidden = true, .replaces_program = true},
       {"SOURCE", "", "A file or a directory", Option::kRequired},
       {"PLACE", "", "The copy's path, such as /dev/shm/imagenet", Option::kRequired}},
      RunWithCopy,
      true};
}

}  // namespace shmwarden
