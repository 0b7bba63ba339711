#include "common/sys/file_use.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>

#include "common/sys/fd.h"
#include "common/sys/file_lock.h"
#include "common/sys/file_system.h"
#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

constexpr int kWithoutEffects = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

Fd OpenToProbe(int parent, const std::string& leaf) {
  Fd file = OpenAt(parent, leaf, O_RDONLY | kWithoutEffects);
  if (file || errno != EACCES) return file;
  return ReopenAsOwner(OpenAt(parent, leaf, O_PATH | O_NOFOLLOW).get(), O_RDONLY);
}

// Someone else's lease makes an open fail so.
Use UseAfterFailedOpen() {
  return errno == EWOULDBLOCK ? Use::kInUse : errno == ENOENT ? Use::kUnused : Use::kCannotTell;
}

// False with errno set.
bool TakeAndReturnLease(int fd, int type) {
  // An open during the lease sends a signal, by default a fatal one.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0 || fcntl(fd, F_SETLEASE, type) != 0) return false;
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return true;
}

// Before Linux 5.3 a write lease counts every reference to a file's name as a user, and tmpfs has
// one of its own. A descriptor with O_PATH is such a reference too.
LeaseSupport TestLeases() {
  const Fd reference =
      Open(ProcPath(Fd(memfd_create("shmwarden-test", MFD_CLOEXEC)).get()), O_PATH);
  const Fd file = Open(ProcPath(reference.get()), O_RDONLY);
  if (!file || TakeAndReturnLease(file.get(), F_WRLCK)) return LeaseSupport::kWhole;
  return errno == EAGAIN ? LeaseSupport::kOnlyWriters : LeaseSupport::kNone;
}

// A read lease finds at most the writers, and leaves the others to /proc.
Use UseWithoutWriteLease(int fd) {
  const bool has_no_writer = TakeAndReturnLease(fd, F_RDLCK);
  if (!has_no_writer && errno == EAGAIN) return Use::kInUse;
  if (!CanExamineEveryProcess()) return Use::kMayBeHidden;
  return has_no_writer ? Use::kUnused : Use::kNoneVisible;
}

Lease TryLease(int fd) {
  const FileSystem system = FileSystemOf(fd);
  // A network file system refuses a lease for reasons of its own.
  if (system == FileSystem::kOther) return {Use::kNoneVisible};
  if (TakeAndReturnLease(fd, F_WRLCK)) return {Use::kUnused, system != FileSystem::kOverlay};
  const Use refused = errno == EAGAIN ? Use::kInUse : Use::kNoneVisible;
  const LeaseSupport support = SupportForLeases();
  const bool always_refuses =
      support == LeaseSupport::kNone ||
      (support == LeaseSupport::kOnlyWriters && system == FileSystem::kMemory);
  return {always_refuses ? UseWithoutWriteLease(fd) : refused};
}

// Nobody can hold a lock of a sort that the file system does not have.
Use UseAfterFailedLock() {
  return errno == ENOSYS || errno == EOPNOTSUPP ? Use::kUnused : Use::kCannotTell;
}

Use ProbeRecordLocks(int fd) {
  // This asks about every byte, and also finds the locks of the older, per-process sort.
  struct flock wanted {
    .l_type = F_WRLCK, .l_whence = SEEK_SET
  };
  if (fcntl(fd, F_OFD_GETLK, &wanted) != 0 && fcntl(fd, F_GETLK, &wanted) != 0)
    return UseAfterFailedLock();
  return wanted.l_type == F_UNLCK ? Use::kUnused : Use::kInUse;
}

}  // namespace

LeaseSupport SupportForLeases() {
  static const LeaseSupport kSupport = TestLeases();
  return kSupport;
}

Lease ProbeLease(int parent, const std::string& leaf) {
  const Fd file = OpenToProbe(parent, leaf);
  return file ? TryLease(file.get()) : Lease{UseAfterFailedOpen()};
}

Use ProbeFileLocks(int parent, const std::string& leaf, Duration grace) {
  const Fd file = OpenToProbe(parent, leaf);
  if (!file) return UseAfterFailedOpen();
  if (const Use use = ProbeRecordLocks(file.get()); use != Use::kUnused) return use;
  LockState state = ProbeLock(file.get());
  // Then only a shared flock can have been missed, and NFS shows that as a record lock.
  if (state == LockState::kCannotTell && errno == EBADF) state = LockState::kFree;
  if (state != LockState::kFree)
    return state == LockState::kHeld ? Use::kInUse : UseAfterFailedLock();
  if (grace <= 0s || TryLease(file.get()).use != Use::kInUse) return Use::kUnused;
  Nap(grace);
  return ProbeFileLocks(parent, leaf);
}

Use ProbeSocket(int parent, const std::string& leaf) {
  // Through a descriptor, since a socket's address has room only for a short path.
  const Fd handle = OpenAt(parent, leaf, O_PATH | O_NOFOLLOW);
  const Fd prober(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!handle || !prober) return UseAfterFailedOpen();
  sockaddr_un address{.sun_family = AF_UNIX};
  ProcPath(handle.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  // A datagram socket sends nothing when it connects, and is refused by a socket of another type.
  if (connect(prober.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EPROTOTYPE || errno == EPERM) {
    return Use::kInUse;
  }
  return errno == ECONNREFUSED ? Use::kUnused : Use::kCannotTell;
}

}  // namespace shmwarden
