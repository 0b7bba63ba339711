// Finds shmwarden's other parts from the file that holds this code, so that a build tree, an
// installed tree and a wheel all work wherever they are put.
#pragma once

#include <string>

#include "common/base/result.h"

namespace shmwarden {

Result<std::string> FindProgram();
// The directory of the Python package itself.
Result<std::string> FindPythonPackage();
Result<std::string> FindPreloadLibrary();

}  // namespace shmwarden
