// Looks at single objects, and asks the trackers that this user has beside the usual one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/kinds/kind_ops.h"
#include "common/sys/owned_dir.h"
#include "schema/queries.h"
#include "schema/views.h"

namespace shmwarden {

struct ShmEntry : ObjectFacts {
  Kind kind = Kind::kNone;
  std::string name;
};
// The object with all that it holds. Nothing if there is none of that kind.
std::optional<ShmEntry> Examine(Kind kind, const std::string& name, bool is_seen = false);
// Whatever is at that path, if it is of any kind.
std::optional<ShmEntry> Examine(const std::string& path, bool is_seen = false);

// What this user's other running trackers on the same /dev/shm have on record.
struct Neighbours {
  // From scopes with our own pids, such as the private ones.
  std::vector<ResourceView> siblings;
  std::vector<JobView> siblings_jobs;
  std::vector<ResourceView> in_containers;
  std::vector<OwnedDir> other_roots;  // Those that `in_every_root` has found.
  bool complete = true;               // False if a scope that may be alive did not answer.
};
struct NeighbourQuery {
  op::ListResources list;
  bool only_siblings = false;
  // Also under each SHMWARDEN_DIR that a live process of this user has. Root cannot be expected to
  // know those.
  bool in_every_root = false;
};
Neighbours AskNeighbours(const NeighbourQuery& query = {});
// For one who is about to remove something.
Status CheckComplete(const Neighbours& neighbours);

}  // namespace shmwarden
