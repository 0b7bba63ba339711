// Whether a copy can fit.
#pragma once

#include <string>

#include "tracker/stage/source.h"

namespace shmwarden {

// Fails with ENOSPC, giving the sizes, unless `directory` has room for what the survey has found.
// What is due for removal is reclaimed first, if that is needed.
Status CheckRoom(const std::string& source, const Survey& survey, const std::string& directory);

}  // namespace shmwarden
