// Asks the kernel who uses a file. Leases, locks and bound sockets belong to the file itself, so
// the answers cover every process in every namespace.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/clock.h"

namespace shmwarden {

enum class Use : uint8_t {
  kUnused,
  kInUse,
  kNoneVisible,  // The kernel gives no answer for this object, and nothing else shows a user.
  kCannotTell,   // The look itself failed.
  kClosedToUs,   // It holds what we may not look at, such as a mount or another user's file.
  kMayBeHidden,  // This kernel's leases cannot tell, and /proc does not show every process.
};

// Whether anyone else has the regular file open or mapped. The kernel grants a write lease only if
// nobody has. It is given back at once, since an open would have to wait for it.
struct Lease {
  Use use = Use::kCannotTell;
  bool is_proof = false;  // On some file systems a lease is granted in spite of a user.
};
Lease ProbeLease(int parent, const std::string& leaf);
// What leases can tell of a file on tmpfs.
enum class LeaseSupport : uint8_t { kWhole, kOnlyWriters, kNone };
LeaseSupport SupportForLeases();

// Whether anyone has a flock, fcntl or OFD lock on the regular file or the directory. Between one
// holder and the waiter that it wakes there is none, so a file that is open elsewhere is first
// given `grace` for that.
Use ProbeFileLocks(int parent, const std::string& leaf, Duration grace = 0s);

// Whether a socket is bound to that socket file. Its listener notices nothing.
Use ProbeSocket(int parent, const std::string& leaf);

}  // namespace shmwarden
