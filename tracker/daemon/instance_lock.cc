#include "tracker/daemon/instance_lock.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/unix_socket.h"

namespace shmwarden {
namespace {

// Others hold the lock for a moment when they probe it.
constexpr Duration kLockPatience = 3ms;

}  // namespace

bool InstanceLock::HasPredecessor() {
  const std::string name = fmt::format("shmwarden-{}-{:x}", geteuid(), Hash(place_.usual_path()));
  doorbell_ = ListenAtAbstract(name);
  if (doorbell_) return false;
  // Anyone can take such a name, so only our own user is believed.
  const ucred peer = PeerOf(ConnectToAbstract(name));
  return peer.uid == geteuid() && peer.pid != 0;
}

Result<bool> InstanceLock::Take() {
  if (!dir_ && HasPredecessor()) return false;
  Result<StateDir> dir = place_.Enter();
  SHMWARDEN_TRY(dir);
  if (!dir->scope.HasAs(state_file::kTrackerLock, lock_.get())) {
    const std::string what = "cannot open " + Quoted(dir->scope.PathOf(state_file::kTrackerLock));
    Fd lock = dir->scope.OpenFile(state_file::kTrackerLock, O_RDWR | O_CREAT);
    if (!lock) return SystemError(what);
    if (LockFile(lock.get(), LockMode::kExclusive, kLockPatience) != LockOutcome::kTaken)
      return false;
    lock_ = std::move(lock);
  }
  dir_ = std::move(*dir);
  return true;
}

const StateDir& InstanceLock::dir() const {
  SHMWARDEN_CHECK(dir_.has_value());
  return *dir_;
}

bool InstanceLock::HasItsFile() const {
  return dir().scope.HasAs(state_file::kTrackerLock, lock_.get());
}

void InstanceLock::Heartbeat() const { futimens(lock_.get(), nullptr); }

void InstanceLock::MarkRunning() const { dir().scope.RemoveFile(state_file::kCleanExit); }

void InstanceLock::MarkCleanExit() const {
  if (HasItsFile()) dir().scope.OpenFile(state_file::kCleanExit, O_WRONLY | O_CREAT);
}

void InstanceLock::ClearDoorbell() const {
  while (Accept(doorbell_)) {
  }
}

}  // namespace shmwarden
