#include "tracker/server/instance_lock.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"

namespace shmwarden {
namespace {

// Others hold the lock for a moment when they probe it.
constexpr Duration kLockPatience = 3ms;

}  // namespace

// A lock file goes with its directory, but an abstract socket stays with its process. So a tracker
// whose directory was deleted is still found, and rebuilds it instead of being replaced by one that
// knows nothing.
bool InstanceLock::HasPredecessor() {
  sockaddr_un address{.sun_family = AF_UNIX};
  Concat("shmwarden-", geteuid(), '-', Hex(Hash(dir_.path()))).copy(address.sun_path + 1, 64);
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(fd.get(), name, sizeof address) == 0 && listen(fd.get(), SOMAXCONN) == 0) {
    doorbell_ = std::move(fd);
    return false;
  }
  // Anyone can take such a name, so only our own user is believed.
  ucred peer{};
  socklen_t length = sizeof peer;
  return connect(fd.get(), name, sizeof address) == 0 &&
         getsockopt(fd.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
         peer.uid == geteuid() && peer.pid != 0;
}

Result<bool> InstanceLock::Take() {
  if (!lock_ && HasPredecessor()) return false;
  Result<Fd> scope = dir_.Enter();
  SHMWARDEN_TRY(scope);
  scope_ = std::move(*scope);
  if (IsIntact()) return true;
  const std::string what = "cannot open " + Quoted(dir_.tracker_lock());
  Fd lock = Open(dir_.tracker_lock(), O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!lock) return SystemError(what);
  if (LockFile(lock.get(), LockMode::kExclusive, kLockPatience) != LockOutcome::kTaken)
    return false;
  lock_ = std::move(lock);
  return true;
}

bool InstanceLock::IsIntact() const {
  struct stat held {};
  struct stat named {};
  return fstat(lock_.get(), &held) == 0 && lstat(dir_.tracker_lock().c_str(), &named) == 0 &&
         held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

void InstanceLock::Heartbeat() const { futimens(lock_.get(), nullptr); }

void InstanceLock::MarkCleanExit() const {
  if (IsIntact()) Open(dir_.clean_exit(), O_WRONLY | O_CREAT | O_NOFOLLOW);
}

void InstanceLock::ClearDoorbell() const {
  while (Fd(accept4(doorbell(), nullptr, nullptr, SOCK_CLOEXEC))) {
  }
}

}  // namespace shmwarden
