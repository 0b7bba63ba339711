// The few things that the library says to a program's user by itself.
#pragma once

#include <string_view>

namespace shmwarden {

// Writes "shmwarden: warning: TEXT" to stderr, unless that is what it said last.
void TellUser(std::string_view text);

// After a call that has gone ahead whatever became of the tracker. Returns whether none could be
// had, and says so the first time.
bool TellIfUntracked();

}  // namespace shmwarden
