// All that can be found out about one object, from a name as a person types it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/kinds/object_name.h"
#include "libclient/locks/lock_holder.h"
#include "tracker/cli/survey.h"
#include "tracker/cli/tasks/look_up.h"
#include "tracker/machine/process_facts.h"
#include "tracker/node/messages.h"

namespace shmwarden {

struct ObjectUser {
  ProcessFacts process;
  bool open = false;
  bool mapped = false;
};

struct ObjectReport : ObjectRecord {
  ObjectName object;
  std::optional<ShmEntry> entry;  // If it exists.
  uint32_t uid = 0;               // Whose it is, or was.
  std::string unasked;            // Why that user's records are missing, in printable text.

  // The rest is added by AddKernelFacts.
  std::vector<ObjectUser> users;
  // Without an entry: how much its users still hold, since it has only lost its name.
  std::optional<uint64_t> unlinked_bytes;
  std::optional<MakerFacts> maker;  // As the node, a lock's stamp or System V has it.
  std::optional<bool> maker_lives;
  bool is_maker_outside = false;         // Its pid is of the node's namespace, which is not ours.
  std::optional<MakerView> node_record;  // Of it, or of the entry of /dev/shm that it lies in.
  std::optional<LockHolder> lock;        // If it has a stamp.
  std::vector<int32_t> lockers;          // Those who have a flock or an fcntl lock on it.
};

// From this user's own records. Fails with kNotFound, and a guess at what was meant, if nothing is
// known.
Result<ObjectReport> ReportOn(Remote& remote, const std::string& typed);
// The same, but root also asks the object's user, and it finds a file that has been unlinked.
Result<ObjectReport> ReportInFull(Remote& remote, const std::string& typed);

// kernel_facts.cc
void AddKernelFacts(ObjectReport& report);
// For a segment that is another user's, of which the kind may not ask.
std::optional<ShmEntry> FindInSysvTable(const ObjectName& object);

}  // namespace shmwarden
