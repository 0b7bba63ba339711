// All that can be found out about one object, from a name as a person types it.
#pragma once

#include <optional>
#include <vector>

#include "common/kinds/object_name.h"
#include "common/sys/process_scan.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"

namespace shmwarden {

struct ObjectReport {
  ObjectName object;
  std::optional<ResourceView> resource;
  bool in_other_container = false;
  std::optional<ShmEntry> entry;  // If it exists.
  std::optional<HistoryRow> last_removal;
  std::vector<User> users;
};

// Fails with kNotFound, and a guess at what was meant, if nothing is known.
Result<ObjectReport> ReportOn(Remote& remote, const std::string& typed);

}  // namespace shmwarden
