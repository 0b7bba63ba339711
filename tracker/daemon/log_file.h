// Sends the log to a scope's directory. When its disk is full, lines are dropped.
#pragma once

#include "common/sys/owned_dir.h"

namespace shmwarden {

// With `echo`, lines also go to stderr. `scope` must last until the log is closed or opened again.
void OpenLog(const OwnedDir& scope, bool echo);
void CloseLog();

}  // namespace shmwarden
