// What each stand-in does. Whatever one of them does not expect, it leaves to the stock function,
// which then raises the error that programs know.
#pragma once

#include "libclient/python/native/stand_in.h"

namespace shmwarden::python {

// tracker_calls.cc

// 1 if shmwarden is the tracker here, which the first call decides. -1 with an exception set.
int UsesOurTracker(const StandIn& stand_in);
// The options for a new object. With SHMWARDEN_TRACE it also notes the line that makes it.
unsigned ClaimFor(const StandIn& stand_in, int kind);
// A tracker's `_send`. The detail is the `id` of the one instance that we replace.
Object* Send(const Invocation& call);
// The same with the name as bytes, for what `Send` leaves to the `Shim`. False for an unknown type.
bool Report(const StandIn& stand_in, const char* command, const char* name, const char* type);

// segments.cc

// The stand-in of the constructor around it has the detail "_track", or None if there is no such
// attribute.
Object* ShmOpen(const Invocation& call);

// unlinks.cc

// `SharedMemory.unlink` and `SemLock._cleanup`, and the `shm_unlink` and `sem_unlink` inside them.
Object* UnlinkAndUnregister(const Invocation& call);
Object* Unlink(const Invocation& call);

// semaphores.cc

// `SemLock.__getstate__`.
Object* PickleSemaphore(const Invocation& call);
// The native class, as that constructor calls it. The detail is a tuple: its `_rebuild`, whether
// the tracker counts registers, a module, and the attributes that lead from there to the class.
Object* MakeSemaphore(const Invocation& call);

}  // namespace shmwarden::python
