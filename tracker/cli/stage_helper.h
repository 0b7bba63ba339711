// Holds a staged copy for Python's `stage`, whose _stage.py is the other side.
//
// Standard input is a socket. The helper answers there with three fields that end in a NUL: 0 and
// the paths of the copy and its record, or an errno, why, and nothing. A byte from Python dismisses
// it, and it closes the socket when it has left. Without that byte it stays until Python and its
// workers have ended.
#pragma once

#include "tracker/cli/command.h"

namespace shmwarden {

Result<int> StageForPython(const Arguments& arguments);

}  // namespace shmwarden
