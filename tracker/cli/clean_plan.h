// What `clean` takes of this user's objects, and why it spares the rest.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"

namespace shmwarden {

struct CleanRequest {
  std::vector<std::string> globs;
  SystemTime newest;
  bool removes = false;
  // Then what is kept stays too, since it is not each object's user who asks.
  bool is_for_all_users = false;
  bool is_a_task = false;  // It is one user's part of that.
};

struct Leftover {
  ShmEntry entry;
  std::string why;
  bool removed = false;
};

enum class SpareReason : uint8_t {
  kInUse,
  kMayBeInUse,
  kOwned,
  kKept,
  kTooYoung,
  kOtherName,
  kOtherUsers,
  kCount
};

struct SparedObjects {
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t largest_bytes = 0;
  std::string largest;

  void Add(const SparedObjects& more);
};

struct CleanPlan {
  std::vector<Leftover> leftovers;
  std::map<SpareReason, SparedObjects> spared;
  uint64_t refused = 0;  // By the tracker, at its last check.
};

Result<CleanPlan> MakeCleanPlan(Remote& remote, const CleanRequest& request);
// The tracker checks each again, just before it removes it.
Status CarryOutCleanPlan(Remote& remote, const CleanRequest& request, CleanPlan& plan);

}  // namespace shmwarden
