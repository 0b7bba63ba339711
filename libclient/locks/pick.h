// Holds the least-used of several choices, such as GPUs. Each use of a choice is a lock file,
// PREFIX + CHOICE + ".N".
#pragma once

#include <string>
#include <vector>

#include "libclient/locks/lock.h"

namespace shmwarden {

struct Picked {
  size_t choice;
  HeldSlot slot;
};

// Of equals it takes the first. An empty `prefix` stands for the default, which all users share.
Result<Picked> PickLeastUsed(const std::vector<std::string>& choices, std::string prefix);

}  // namespace shmwarden
