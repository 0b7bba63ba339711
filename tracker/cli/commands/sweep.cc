#include "tracker/cli/command.h"
#include "tracker/cli/records.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/tasks/tasks.h"

namespace shmwarden {
namespace {

Result<int> Sweep(const Arguments& arguments) {
  const Result<bool> all_users = WantsAllUsers(arguments);
  SHMWARDEN_TRY(all_users);
  const bool has_failed =
      *all_users && ComplainOf(RunTasks(OtherUsersWithState(), {{kSweepTask}, kTimeToWork},
                                        [](uint32_t, std::string_view) {}));
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(remote->Sweep({.hurry = true}));
  return has_failed ? kFailure : kSuccess;
}

}  // namespace

Status SweepTask(const TaskWords& /*words*/) {
  if (!HasState(StatePlace::OfThisProcess())) return {};
  Result<Remote> remote = Remote::Open(Remote::kBriefly);
  SHMWARDEN_TRY(remote);
  SayTrackerHasAnswered();
  return remote->Sweep({.hurry = true});
}

Command SweepCommand() {
  return {"sweep",
          "Reclaim all that is due, and wait until it has gone",
          "It starts a tracker if need be. Use it in a job's epilog.",
          {AllUsersOption("for every user who has a state directory, as that user")},
          Sweep};
}

}  // namespace shmwarden
