#include "libclient/locks/pick.h"

#include "common/base/text.h"
#include "common/sys/settings.h"
#include "libclient/locks/devices.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/slot_command.h"

namespace shmwarden {
namespace {

Result<std::vector<std::string>> ChoicesFrom(const Arguments& arguments,
                                             const std::string& variable) {
  if (!arguments.Has("--among")) return FindDevices(variable);
  std::vector<std::string> choices = SplitChoices(arguments.Get("--among"));
  if (const auto warning = CheckAgainstGiven(choices, variable)) Complain("warning: " + *warning);
  return choices;
}

Result<int> RunWithChoice(const Arguments& arguments) {
  const std::string variable = arguments.Get("--env", settings::kCudaDevices.name);
  if (variable.empty() || variable.find('=') != std::string::npos) {
    return Error{kBadRequest, "--env takes the name of a variable, not " + Quoted(variable)};
  }
  const Result<int32_t> most =
      arguments.Has("--max") ? ParseCount(arguments.Get("--max"), "--max") : 0;
  const Result<int32_t> count = ParseCount(arguments.Get("--count", "1"), "--count");
  const Result<WaitTerms> terms = WaitTermsFor(arguments);
  SHMWARDEN_TRY(most);
  SHMWARDEN_TRY(count);
  SHMWARDEN_TRY(terms);
  const Result<std::vector<std::string>> choices = ChoicesFrom(arguments, variable);
  SHMWARDEN_TRY(choices);

  Result<Picked> picked =
      PickLeastUsed({*choices, arguments.Get("--prefix"), *most, *count}, *terms);
  if (!picked.ok()) return ExitAfterWait(picked.error());
  std::vector<std::string> chosen;
  for (const size_t index : picked->choices) chosen.push_back((*choices)[index]);
  settings::Setting{variable.c_str()}.Set(Join(chosen, ",").c_str());
  return RunWithSlots(picked->holding, arguments.program);
}

}  // namespace

Command PickCommand() {
  return {"pick",
          "Run a command with the least-used of several choices, such as GPUs",
          "The choice is held as `lock` holds a slot. To give each job a GPU of its own: shmwarden "
          "pick --max 1 -- python train.py",
          {{"--among", "A,B", "The choices (what VAR lists, or else the machine's GPUs)"},
           {"--env", "VAR", "The variable that gets the choice (CUDA_VISIBLE_DEVICES)"},
           {"--max", "N", "Wait for a choice that has fewer than N users"},
           {"--count", "N", "Take N choices at once (1)"},
           SlotTimeoutOption(),
           {"--prefix", "PATH", "Uses are the files PATH + CHOICE + .N (/tmp/shmwarden-pick-)"}},
          RunWithChoice,
          true};
}

}  // namespace shmwarden
