// Gathers what the trackers have on record: this user's own, and for root those of all users.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tracker/cli/command.h"
#include "tracker/cli/remote.h"
#include "tracker/machine/user_task.h"
#include "tracker/usage/user_records.h"

namespace shmwarden {

struct RecordQuery {
  Remote::Start start = Remote::kToRead;
  bool brief = false;  // As in op::ListResources.
  bool with_containers = true;
};

Result<UserRecords> GatherOwnRecords(const RecordQuery& query);
// One for each of them, with its `failure` if need be. Only root can do this.
std::vector<UserRecords> GatherRecordsOf(const std::set<uint32_t>& users, const RecordQuery& query);
// Ours first, and then those of every other user who has any.
Result<std::vector<UserRecords>> GatherAllRecords(const RecordQuery& query);

// The users but ourselves who have a state directory in /dev/shm, or a tracker that runs. `leaves`
// must have all the entries of /dev/shm that are named as state.
std::set<uint32_t> OtherUsersWithState(
    const std::vector<std::string>& leaves = List(std::string(kShmDirectory)));

Option AllUsersOption(std::string help);
// For a command that root always runs so. It is taken, and not listed.
Option ImpliedAllUsersOption();
// Whether that option is given. It fails if so and we are not root.
Result<bool> WantsAllUsers(const Arguments& arguments);
// Says on stderr for whom the work could not be done. Returns whether there were any.
bool ComplainOf(const std::map<uint32_t, std::string>& failures);
std::map<uint32_t, std::string> FailuresIn(const std::vector<UserRecords>& users);
// RunForUsers, with progress on the terminal.
std::map<uint32_t, std::string> RunTasks(
    const std::set<uint32_t>& users, const TaskOrder& order,
    const std::function<void(uint32_t uid, std::string_view line)>& read);

}  // namespace shmwarden
