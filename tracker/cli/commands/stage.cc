#include "tracker/cli/command.h"
#include "tracker/cli/keeper.h"
#include "tracker/cli/stage_helper.h"
#include "tracker/cli/stage_report.h"

namespace shmwarden {
namespace {

Result<int> RunWithCopy(const Arguments& arguments) {
  if (arguments.Has("--for-python")) return StageForPython(arguments);
  Result<Staged> staged = StageAsAsked(arguments, [] { return Status(); });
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
        "Wait so long for jobs that use an older copy (0), or for one that copies (for ever)"},
       {"--quiet", "", "Show no progress"},
       {.name = "--for-python", .value = "PID", .hidden = true, .replaces_program = true},
       {.name = "--mark", .value = "NAME=VALUE", .hidden = true},
       {"SOURCE", "", "A file or a directory", Option::kRequired},
       {"PLACE", "", "The copy's path, such as /dev/shm/imagenet", Option::kRequired}},
      RunWithCopy,
      true};
}

}  // namespace shmwarden
