// Tries each thing that shmwarden would like of the kernel, and names the fallback for what it
// lacks.
#pragma once

#include <vector>

#include "tracker/cli/finding.h"

namespace shmwarden {

std::vector<Finding> CheckKernel();

}  // namespace shmwarden
