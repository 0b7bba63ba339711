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

// `SharedMemory.__init__`. The detail is "_track", or None if the class has no such attribute.
Object* ConstructSegment(const Invocation& call);
Object* UnlinkSegment(const Invocation& call);
Object* ShmOpen(const Invocation& call);
Object* ShmUnlink(const Invocation& call);

// semaphores.cc

// `SemLock.__init__` and `__getstate__` of the Python class.
Object* ConstructSemaphore(const Invocation& call);
Object* PickleSemaphore(const Invocation& call);
// The native class, as that constructor calls it. The detail is a tuple: its `_rebuild`, whether
// the tracker counts registers, a module, and the attributes that lead from there to the class.
Object* MakeSemaphore(const Invocation& call);

}  // namespace shmwarden::python
