#include <algorithm>
#include <array>
#include <cstdio>

#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/program.h"
#include "tracker/cli/tasks/tasks.h"
#include "tracker/machine/become_user.h"
#include "tracker/machine/user_task.h"
#include "tracker/node/node_reclaimer.h"

namespace shmwarden {
namespace {

struct NamedTask {
  std::string_view name;
  Status (*run)(const TaskWords&);
};
constexpr auto kTasks = std::to_array<NamedTask>({{kRecordsTask, RecordsTask},
                                                  {kLookUpTask, LookUpTask},
                                                  {kCleanTask, CleanTask},
                                                  {kSweepTask, SweepTask},
                                                  {kReclaimTask, ReclaimTask}});

Result<int> RunTask(const Arguments& arguments) {
  const auto* task = std::ranges::find(kTasks, arguments.program[0], &NamedTask::name);
  const auto uid = ParseNumber<uint32_t>(arguments.Get("--become", "0"));
  if (task == kTasks.end() || !uid)
    return Error{kBadRequest, "this command is for shmwarden's own use; see --all-users"};
  if (!arguments.Has("--become")) {
    SHMWARDEN_TRY(task->run(arguments.program));
    return kSuccess;
  }
  StandPreloadAside(/*from_exec_too=*/true);
  std::vector<std::string> words{"shmwarden", kTaskCommand, "--"};
  words.insert(words.end(), arguments.program.begin(), arguments.program.end());
  return BecomeUserAndRun(*uid, std::move(words));
}

}  // namespace

void SayTrackerHasAnswered() {
  Print("\n");
  (void)fflush(stdout);
}

Command ForRootCommand() {
  return {kTaskCommand,
          "Do one of root's tasks as a user",
          "It is for shmwarden's own use.",
          {{"--become", "UID", "The user to act as"}},
          RunTask,
          true};
}

}  // namespace shmwarden
