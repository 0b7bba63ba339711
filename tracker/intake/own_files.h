// The tracker's look at, and removal of, the files of a state directory as such. It touches only
// the names that it can read as its own.
#pragma once

#include "common/base/clock.h"
#include "common/sys/state_dir.h"
#include "tracker/core/table.h"

namespace shmwarden {

// Whether no tracker, client or worker shows a sign of life there.
bool AllLocksAreFree(const StateDir& dir);
// When its last tracker was last known to be watching.
SystemTime LastHeartbeat(const OwnedDir& scope);

// A client may be killed before it has given a journal or a job file its real name.
void RemoveDrafts(const StateDir& dir, SystemTime now);
// The MadeLists that no directory in the table can need any more.
void RemoveSpentLists(const OwnedDir& jobs, const Table& table, SystemTime now);
void RemoveNotes(const OwnedDir& jobs, const std::string& leaf);

// The directories go too, unless someone has put a file of their own there.
void RemoveScope(const OwnedDir& root, const StateDir& dir);

}  // namespace shmwarden
