// What the Python package needs beyond the public interface. It ships with
// this library, so a release may add or drop one. It may not change one: an upgrade can leave a
// running program with parts of two releases.
#pragma once

#include <cstdint>

#include "shmwarden/shmwarden.h"

// What shmwarden_hook_send is to report.
enum HookOp : int {
  kHookRegister = 3,
  kHookUnregister,
  kHookForget,
  kHookShare,
  kHookCountDown,
  kHookLeave
};

// The bits of `options`. schema/changes.h has the fields that they stand for.
enum HookOption : unsigned {
  kHookMade = 1U << 0,
  kHookFollowsFork = 1U << 1,
  kHookEndsAtExec = 1U << 2,
  kHookCounted = 1U << 3,
  kHookExpected = 1U << 4,
  kHookOrAttach = 1U << 5,
  kHookHoldOnly = 1U << 6,     // It makes a detach of an unregister.
  kHookAsAttacher = 1U << 24,  // It makes an attach of a register.
  kHookSucceeded = 1U << 25,
};
// A shmwarden_lifetime goes into `options` this far up.
inline constexpr unsigned kHookLifetimeShift = 16;
// Enough for an identity as text.
inline constexpr int kHookIdentityBytes = 64;

extern "C" {

// Every number that Python needs, as "GROUP NAME NUMBER" lines. It is null if memory has run out.
SHMWARDEN_API const char* shmwarden_hook_numbers();
// Whether this thread is inside the library, whose own calls are not to be reported.
SHMWARDEN_API int shmwarden_hook_inside();
SHMWARDEN_API int shmwarden_hook_start();
// The path of the shmwarden program. Give it to shmwarden_free.
SHMWARDEN_API int shmwarden_hook_program(char** path);
// Before an open that does not go through this library, by a process that has just reaped a child.
SHMWARDEN_API int shmwarden_hook_settle_leftover(int kind, const char* name);
// A new descriptor, which is the caller's to close.
SHMWARDEN_API int shmwarden_hook_job_fd();
SHMWARDEN_API int shmwarden_hook_join(int fd);
// As pthread_atfork, but `before` may call into the library.
SHMWARDEN_API void shmwarden_hook_at_fork(void (*before)(), void (*in_child)());
// `open` is called before a seen object is given to this Python's job. It says whether there is
// one.
SHMWARDEN_API void shmwarden_hook_on_seen(bool (*open)());
// Adds the shim's functions to a Python module. `inside` is the address of a built-in object.
SHMWARDEN_API int shmwarden_hook_fill_module(void* module, const void* inside);
// The line of code behind this thread's next create or register.
SHMWARDEN_API void shmwarden_hook_origin(const char* origin);
// With a null `name`, kHookShare and kHookLeave are about all that this process owns.
SHMWARDEN_API int shmwarden_hook_send(int op, int kind, const char* name, unsigned options);

// Reports an unlink. `claims` is what the first of these returned before it.
SHMWARDEN_API uint64_t shmwarden_hook_claims();
SHMWARDEN_API int shmwarden_hook_removed(int kind, const char* name, uint64_t claims);

SHMWARDEN_API int shmwarden_hook_open(int kind, const char* name, int flags, unsigned mode,
                                      unsigned options);
SHMWARDEN_API int shmwarden_hook_segment(const char* name, int opening, uint64_t size,
                                         unsigned options, int* created);
// Writes the identity of an open file, and removes a segment only if it still has that one.
SHMWARDEN_API int shmwarden_hook_identify(int fd, char* identity);
SHMWARDEN_API int shmwarden_hook_remove_segment(const char* name, const char* identity);
SHMWARDEN_API int shmwarden_hook_semaphore(const char* name, unsigned mode, unsigned value,
                                           unsigned options);
}
