// The copies of libshmwarden in this process. There is seldom more than one.
#pragma once

#include "libclient/abi/seen_call.h"

namespace shmwarden::preload {

using SeeHook = decltype(&shmwarden_hook_see);
// Null if there is none. One that comes after ours is the program's own, and knows its Python job.
SeeHook NewestCopy();

// Whether this thread is running the code of one. The first look at a thread's variable in a
// library that was loaded late can allocate.
bool IsInsideACopy();
// This never allocates, since it asks only in a thread that has just been asked.
bool IsKnownToBeInsideACopy();

}  // namespace shmwarden::preload
