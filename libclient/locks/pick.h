// Holds the least-used of several choices, such as GPUs. Each use of a choice is a lock file,
// PREFIX + CHOICE + ".N".
#pragma once

#include <string>
#include <vector>

#include "libclient/locks/lock.h"

namespace shmwarden {

struct PickRequest {
  std::vector<std::string> choices;
  std::string prefix = {};  // An empty one stands for the default, which all users share.
  int most_users = 0;       // With 0 there is no limit, and so no wait.
  int count = 1;
};

struct Picked {
  std::vector<size_t> choices;  // In the order in which they were given.
  Holding holding;
};

// Of equals it takes the first. It takes all `count` or none, so it holds nothing while it waits.
Result<Picked> PickLeastUsed(const PickRequest& request, const WaitTerms& terms);

}  // namespace shmwarden
