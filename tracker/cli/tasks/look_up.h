// What a user's trackers have on record of a few objects.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tracker/cli/remote.h"

namespace shmwarden {

struct ObjectRecord {
  std::optional<ResourceView> resource;
  bool is_in_other_scope = false;
  bool is_in_container = false;       // Then its pids are of another namespace.
  std::optional<ResourceView> outer;  // The nearest directory above it that has an owner.
  std::optional<HistoryRow> last_removal;
};

// One for each of the objects.
Result<std::vector<ObjectRecord>> LookUpOwn(Remote& remote, const std::vector<ObjectName>& objects,
                                            bool is_for_root = false);

struct LookedUp {
  std::map<uint32_t, std::vector<ObjectRecord>> records;
  std::map<uint32_t, std::string> failures;
};
// Only root can do this.
LookedUp LookUpFor(const std::set<uint32_t>& users, const std::vector<ObjectName>& objects);

}  // namespace shmwarden
