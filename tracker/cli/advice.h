// The commands that the output suggests. A user's text in them is quoted for a shell, and matches
// nothing but itself.
#pragma once

#include <cstdint>
#include <string>

#include "tracker/usage/usage.h"

namespace shmwarden {

// "shmwarden WORDS", with what root needs in front to run it as that user.
std::string CommandFor(uint32_t uid, std::string_view words);
// `glob` must be one already. Without `removes` the command only lists.
std::string CleanCommandFor(uint32_t uid, const std::string& glob, SystemTime changed,
                            bool removes);

// What leads to the largest thing that can be freed. If all that can be is small beside what a
// live program holds, it leads to that program. Empty if /dev/shm has nothing.
std::string NextStep(const Usage& usage);

}  // namespace shmwarden
