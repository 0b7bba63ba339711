// Creates a file without a name, fills it, and only then links it into place. So nobody sees it
// half made, and its identity is on record before its name exists.
#pragma once

#include <functional>
#include <string>

#include "common/kinds/opening.h"

namespace shmwarden {

// Gives a name to a file that was opened with O_TMPFILE. False with errno set.
bool LinkNameless(int fd, const char* path);

// Fails with EEXIST if the name is taken.
Status CreateWhole(OpenObject& opened, const std::string& path, unsigned mode,
                   const std::function<Status(int fd)>& fill, CreateGuard& guard);

// With its pages reserved, so that a full disk is an error now, with the sizes, and no SIGBUS
// later.
Status CreateReserved(OpenObject& opened, const std::string& path, const OpenOptions& options,
                      CreateGuard& guard);

}  // namespace shmwarden
