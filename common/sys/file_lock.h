// flock, which is how shmwarden's processes show each other that they live.
#pragma once

#include <cstdint>

#include "common/base/clock.h"
#include "common/sys/fd.h"

namespace shmwarden {

enum class LockMode : uint8_t { kShared, kExclusive };
enum class LockOutcome : uint8_t {
  kTaken,
  kBusy,    // Another holder has it.
  kFailed,  // The file system has no such locks, or the descriptor is bad. errno says which.
};

// Tries until `patience` has run out. It never blocks in the kernel, where a holder that has been
// stopped would keep it for ever.
LockOutcome LockFile(int fd, LockMode mode, Duration patience = 0s);
// One try for an exclusive lock. NFS grants that only on a file that is open for writing, so there
// `file` is replaced by such a descriptor.
LockOutcome LockAlone(Fd& file);
// To close the descriptor would not do, if a fork has copied it.
void UnlockFile(int fd);

// A shared lock that is held through a mapping, so it survives a program that closes every
// descriptor, and passes to forks. Empty on failure. The descriptor must be open for reading.
Mapping HoldShared(int fd);

// Far longer than a probe holds a lock.
inline constexpr Duration kPatienceWithProbes = 50ms;

enum class LockState : uint8_t { kFree, kHeld, kMissing, kCannotTell };
// Whether anyone else has a lock on the file. The probe holds it for a moment. On NFS, where that
// needs a file that may be written, it can fail with EBADF: then nobody has an exclusive lock.
LockState ProbeLock(int fd);

}  // namespace shmwarden
