// Opens a run, with this process as its first, and becomes the user's program.
#pragma once

#include "tracker/cli/command.h"

namespace shmwarden {

// Returns only as Exec does. What cannot be set up is left out, and the program still runs.
int StartRun(const Arguments& arguments);

}  // namespace shmwarden
