#include <unistd.h>

#include <map>

#include "tracker/cli/command.h"
#include "tracker/cli/measure.h"
#include "tracker/cli/usage_output.h"

namespace shmwarden {
namespace {

Result<int> ShowUsage(const Arguments& arguments) {
  SHMWARDEN_TRY(WantsAllUsers(arguments));
  const std::map<std::string, std::optional<Grouping>> groupings{{"", std::nullopt},
                                                                 {"job", Grouping::kJob},
                                                                 {"user", Grouping::kUser},
                                                                 {"name", Grouping::kName},
                                                                 {"process", Grouping::kProcess}};
  const Usage usage = Measure({.all_users = geteuid() == 0, .all_volumes = arguments.Has("--all")});
  (arguments.Has("--json") ? PrintUsageAsJson : PrintUsage)(usage,
                                                            groupings.at(arguments.Get("--by")));
  return kSuccess;
}

}  // namespace

Command DuCommand() {
  return {
      "du",
      "Show who fills /dev/shm",
      "It adds up what is tracked by job and by command, what is not by name, and what has been "
      "unlinked by the process that still holds it. It says what it cannot see. Root sees all "
      "users. A segment takes no room until it is written to, so USED can be less than SIZE.",
      {JsonOption(),
       {"--by",
        "KEY",
        "One table of everything",
        Option::kOptional,
        {"job", "user", "name", "process"}},
       {"--all", "", "Also System V segments, memfds, hugetlbfs and containers' own /dev/shm"},
       ImpliedAllUsersOption()},
      ShowUsage};
}

}  // namespace shmwarden
