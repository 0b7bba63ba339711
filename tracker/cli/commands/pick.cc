#include "libclient/locks/pick.h"

#include "common/base/text.h"
#include "libclient/link/session.h"
#include "tracker/cli/command.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

Result<int> RunWithChoice(const Arguments& arguments) {
  const std::string variable = arguments.Get("--env");
  if (variable.empty() || variable.find('=') != std::string::npos) {
    return Error{kBadRequest, "--env takes the name of a variable, not " + Quoted(variable)};
  }
  const std::string among = arguments.Get("--among");
  std::vector<std::string> choices;
  for (const std::string_view choice : Split(among, ',')) {
    if (!choice.empty()) choices.emplace_back(choice);
  }
  const Result<Picked> picked = PickLeastUsed(choices, arguments.Get("--prefix"));
  SHMWARDEN_TRY(picked);
  setenv(variable.c_str(), choices[picked->choice].c_str(), 1);
  const Fd sign_of_life = Session()->HoldAcrossExec();
  const int status = Exec(arguments.program);
  (void)picked->slot.Release();
  return status;
}

}  // namespace

Command PickCommand() {
  return {"pick",
          "Run a command with the least-used of several choices",
          "The choice is held until the command ends. For GPUs: shmwarden pick --among 0,1 --env "
          "CUDA_VISIBLE_DEVICES -- python train.py",
          {{"--among", "A,B", "The choices", Option::kRequired},
           {"--env", "VAR", "The variable that gets the choice", Option::kRequired},
           {"--prefix", "PATH", "Uses are the files PATH + CHOICE + .N (/tmp/shmwarden-pick-)"}},
          RunWithChoice,
          true};
}

}  // namespace shmwarden
