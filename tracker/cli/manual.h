// The commands' own descriptions, as --help shows them.
#pragma once

#include <string>

#include "tracker/cli/command.h"

namespace shmwarden {

std::string Overview();
std::string HelpFor(const Command& command);

}  // namespace shmwarden
