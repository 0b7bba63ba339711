// What a name can mean, as a person types it.
#pragma once

#include <string>
#include <vector>

#include "common/kinds/object_name.h"

namespace shmwarden {

// For "frames", "/frames", "/dev/shm/frames", a path or a key. What is in /dev/shm comes first.
std::vector<ObjectName> Readings(const std::string& typed);

}  // namespace shmwarden
