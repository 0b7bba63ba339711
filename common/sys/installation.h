// Finds shmwarden's other parts from the file that holds this code, so that a build tree, an
// installed tree and a wheel all work wherever they are put.
//
// What is found here gets run. The search goes up a level or two, which may be a directory that
// anyone can write, so it passes over whatever a stranger could have put there.
#pragma once

#include <string>

#include "common/base/result.h"

namespace shmwarden {

Result<std::string> FindProgram();
// What FindProgram gives inside the library that has that real path.
Result<std::string> FindProgramAs(const std::string& library);
// The directory of the Python package itself.
Result<std::string> FindPythonPackage();
Result<std::string> FindPreloadLibrary();
// The interpreter of the virtual or conda environment that this program is installed in.
Result<std::string> FindOwnPython();

}  // namespace shmwarden
