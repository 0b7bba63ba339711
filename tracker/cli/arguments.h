// Reads the words that follow a command's name, as that command's options describe them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tracker/cli/command.h"

namespace shmwarden {

// Empty if they ask for help.
Result<std::optional<Arguments>> ParseArguments(const Command& command,
                                                const std::vector<std::string>& words);

}  // namespace shmwarden
