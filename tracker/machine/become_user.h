// The first step of a UserTask.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace shmwarden {

// Gives up root's rights and all that it has inherited but stdin, stdout and stderr, and then runs
// this program afresh with those words. It returns only if that fails.
Error BecomeUserAndRun(uint32_t uid, std::vector<std::string> words);

}  // namespace shmwarden
