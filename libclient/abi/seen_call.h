// What the preload library tells libshmwarden. A running program can meet a later release's
// library, so none of this ever changes: a release that needs something else adds another function.
#pragma once

#include <cstdint>

#include "shmwarden/shmwarden.h"

struct SeenCall {
  enum Action : int {
    kCreate,    // `call` is the program's call, made exclusive.
    kCreated,   // `result` is what the call has given.
    kAttached,  // The same.
    kRemove,    // The call is about to be made.
    kRename,    // `call` is the program's call.
    kLink,      // The same.
  };
  enum Flag : unsigned {
    kExclusive = 1U << 0,  // The program's own call is exclusive too.
    kGivesDescriptor = 1U << 1,
    kCanReopen = 1U << 2,  // The preload library can follow kHookReadyToOpen.
    kTemporary = 1U << 3,  // The C library has chosen the name.
  };

  Action action;
  unsigned flags;
  int kind;       // 0 if `name` is a path.
  unsigned type;  // For a path, as in st_mode. 0 for whatever is there.
  int directory;
  const char* name;
  int key;  // For System V, in place of a name.
  int result;
  unsigned mode;  // These two are for a semaphore.
  unsigned value;
  int from_directory;
  const char* from;
  // Returns a descriptor or an id if the call gives one, else 0, and -1 with errno set.
  int (*call)(void* context);
  void* context;

  // The environment of the run, as it was when the process started. Only release 0.1 has `files`.
  const char* run_file;
  const char* rules;
  const char* files;
  int lifetime;
};

// The object is there and is the program's own, and the call has not been made.
inline constexpr int kHookReadyToOpen = 1;

// Makes the call no more often than until it succeeds, and may not make it at all.
extern "C" SHMWARDEN_API int shmwarden_hook_see(const SeenCall* seen);

// A program can have a copy of libshmwarden from another installation, such as a wheel's.
struct LibraryCopy {
  int (*see)(const SeenCall* seen);
  int (*inside)();
  const char* version;  // For a later preload library, whose calls this one may not understand.
  bool has_python_job;
};

// The preload library defines this. Each copy calls it before it does anything else, and again when
// Python's shim begins to use it.
extern "C" SHMWARDEN_API void shmwarden_preload_meet(const LibraryCopy* copy);
