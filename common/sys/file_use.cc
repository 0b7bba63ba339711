#include "common/sys/file_use.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>

#include "common/sys/fd.h"
#include "common/sys/file_lock.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

constexpr int kWithoutEffects = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

// Lock files are often made with a mode that shuts out their own user. That user may lend the right
// to read, for as long as the open takes.
Fd OpenToProbe(int parent, const std::string& leaf) {
  Fd file = OpenAt(parent, leaf, O_RDONLY | kWithoutEffects);
  if (file || errno != EACCES) return file;
  const Fd handle = OpenAt(parent, leaf, O_PATH | O_NOFOLLOW);
  struct stat facts {};
  const std::string path = ProcPath(handle.get());
  if (fstat(handle.get(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      chmod(path.c_str(), facts.st_mode | S_IRUSR) != 0) {
    errno = EACCES;
    return {};
  }
  file = Open(path, O_RDONLY | O_NONBLOCK);
  chmod(path.c_str(), facts.st_mode);
  return file;
}

// Someone else's lease makes an open fail so.
Use UseAfterFailedOpen() {
  return errno == EWOULDBLOCK ? Use::kInUse : errno == ENOENT ? Use::kUnused : Use::kCannotTell;
}

Lease TryLease(int fd) {
  const FileSystem system = FileSystemOf(fd);
  // A network file system refuses a lease for reasons of its own.
  if (system == FileSystem::kOther) return {Use::kNoneVisible};
  // An open during the lease sends a signal, by default a fatal one.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) return {Use::kNoneVisible};
  if (fcntl(fd, F_SETLEASE, F_WRLCK) != 0)
    return {errno == EAGAIN ? Use::kInUse : Use::kNoneVisible};
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return {Use::kUnused, system != FileSystem::kOverlay};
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

Lease ProbeLease(int parent, const std::string& leaf) {
  const Fd file = OpenToProbe(parent, leaf);
  return file ? TryLease(file.get()) : Lease{UseAfterFailedOpen()};
}

Use ProbeFileLocks(int parent, const std::string& leaf, Duration grace) {
  const Fd file = OpenToProbe(parent, leaf);
  if (!file) return UseAfterFailedOpen();
  if (const Use use = ProbeRecordLocks(file.get()); use != Use::kUnused) return use;
  LockState state = ProbeLock(file.get());
  // NFS grants an exclusive lock only on a file that is open for writing. It makes a record lock of
  // every flock, though, and those have been asked about.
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
