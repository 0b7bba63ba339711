#include "tracker/machine/process_facts.h"

#include <pwd.h>
#include <sys/stat.h>

#include <csignal>
#include <map>

#include "common/base/text.h"
#include "common/sys/environment.h"
#include "common/sys/process.h"
#include "tracker/machine/cgroup_paths.h"
#include "tracker/machine/guarded_thread.h"

namespace shmwarden {

std::optional<ProcessFacts> ReadProcessFacts(const Listed& process) {
  const std::optional<ProcessStat> stat = ReadStatIn(process.directory);
  const std::optional<uint32_t> uid = UserOfProcess(process.directory);
  if (!stat || !uid) return std::nullopt;
  const std::vector<CgroupPath> cgroups =
      ParseCgroups(ReadFile(process.directory + "/cgroup", kLongestCgroupList).value_or(""));
  ProcessFacts facts{.key = {process.pid, stat->start},
                     .uid = *uid,
                     .program = ProgramIn(process.directory),
                     .command = CommandIn(process.directory),
                     .placement = PlacementOf(cgroups, EnvironmentIn(process.directory)),
                     .unit = UnitIn(cgroups)};
  if (facts.command.empty()) facts.command = facts.program;
  return facts;
}

Result<ProcessFacts> LookAtProcess(int32_t pid) {
  static std::atomic<bool> has_hung = false;
  const Error ended{kNoProcess, "it has ended"};
  if (pid <= 0) return Error{kForbidden, "it is in another pid namespace"};
  if (kill(pid, 0) != 0 && errno == ESRCH) return ended;
  const auto look = [pid, ended]() -> Result<ProcessFacts> {
    std::optional<ProcessFacts> facts = ReadProcessFacts({pid, ProcDirectory(pid)});
    if (HasEnded(facts ? facts->key : ProcessKey{pid})) return ended;
    if (!facts) return Error{kForbidden, "/proc does not show it"};
    return std::move(*facts);
  };
  std::optional<Result<ProcessFacts>> facts = has_hung ? std::nullopt : Guarded(look);
  has_hung = !facts;
  return facts ? std::move(*facts) : Error{kTimedOut, "/proc does not answer"};
}

// The files in it are root's if the process may not be examined, but the directory never is.
std::optional<uint32_t> UserOfProcess(const std::string& directory) {
  struct stat facts {};
  return stat(directory.c_str(), &facts) == 0 ? std::optional(facts.st_uid) : std::nullopt;
}

std::string ProgramIn(const std::string& directory) {
  std::string name = ReadFile(directory + "/comm").value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

const std::string& NameOfUser(uint32_t uid) {
  static std::map<uint32_t, std::string> names;
  const auto [known, is_new] = names.try_emplace(uid);
  if (!is_new) return known->second;
  const passwd* entry = getpwuid(uid);
  return known->second = entry != nullptr ? entry->pw_name : Concat("uid ", uid);
}

}  // namespace shmwarden
