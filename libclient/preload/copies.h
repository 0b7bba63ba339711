// The copies of libshmwarden in this process. There is seldom more than one.
#pragma once

#include "libclient/abi/seen_call.h"

namespace shmwarden::preload {

using SeeHook = decltype(&shmwarden_hook_see);
// The copy that is told of seen calls: the first one, until Python's shim brings its own. Null if
// there is none.
SeeHook ChosenCopy();

// Whether this thread is running the code of one. The first look at a thread's variable in a
// library that was loaded late can allocate.
bool IsInsideACopy();
// It asks only the copies that this thread was the last to ask, for which that first look is over.
bool IsKnownToBeInsideACopy();

}  // namespace shmwarden::preload
