// Finds out whether a process waits for a slot that is held for its own sake.
#pragma once

#include "libclient/locks/waiter.h"

namespace shmwarden {

// For the command that this process is about to run under its slots.
void TellDescendantsOfHolder();
// Whether that is a `lock` or a `pick` that this process runs under. It holds even if that one has
// been killed, or is in an outer container.
bool IsCommandAbove(const LockHolder& holder);
// Whether it is such a command, or any other ancestor of this process.
bool IsAbove(const LockHolder& holder);
// What to say if every holder in the way is above us by that `test`, and else nothing.
std::optional<std::string> DescribeNesting(const Obstacles& obstacles,
                                           bool (*test)(const LockHolder&));

}  // namespace shmwarden
