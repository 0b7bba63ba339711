// What release 0.1's preload library imports. It can meet this library in a program that is linked
// to it, and then tracks less, but must not end the program for want of a symbol.
#include <cerrno>
#include <cstdint>

#include "shmwarden/shmwarden.h"

extern "C" {

SHMWARDEN_API int shmwarden_hook_sysv_get(int, int, uint64_t, int, unsigned) { return -ENOSYS; }

SHMWARDEN_API int shmwarden_hook_sysv_remove(int, int, int (*call)(void*), void* context) {
  return call(context);
}

SHMWARDEN_API int shmwarden_hook_move(const char*, int, const char*, unsigned, int (*call)(void*),
                                      void* context) {
  return call(context);
}
}
