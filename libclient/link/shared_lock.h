// A shared lock on a file that shows the tracker that this process, or a fork of it, lives. It is
// held through a mapping, so it survives a program that closes every descriptor.
#pragma once

#include <sys/file.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/sys/fd.h"

namespace shmwarden {

// Empty on failure. REQUIRES: `fd` is open for reading.
inline Mapping HoldShared(int fd) {
  // The tracker holds the lock for a moment when it probes it.
  for (int attempt = 0; attempt < 50; ++attempt) {
    if (flock(fd, LOCK_SH | LOCK_NB) == 0) return {fd, 1, PROT_NONE};
    if (errno != EWOULDBLOCK) break;
    Nap(1ms);
  }
  return {};
}

}  // namespace shmwarden
