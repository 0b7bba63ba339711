#include "tracker/daemon/instance_lock.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/unix_socket.h"

namespace shmwarden {
namespace {

// Others hold the lock for a moment when they probe it.
constexpr Duration kLockPatience = 3ms;

// Abstract names reach into every chroot and mount namespace, where one path can be many
// directories. What tells those apart must outlast a deletion, so it is the top of the mount that
// the path is on.
std::string MountUnder(std::string path) {
  std::optional<struct statx> top;
  MountId its_mount;
  do {
    path = ParentOf(path);
    const std::string inside = path + "/.";
    const auto facts = StatAt(AT_FDCWD, inside.c_str());
    if (!facts) continue;
    const MountId mount = MountOf(AT_FDCWD, inside.c_str(), *facts);
    if (top && mount != its_mount) break;
    top = facts;
    its_mount = mount;
  } while (path != "/");
  return top ? fmt::format("{} {}", InodeOf(*top).first, InodeOf(*top).second) : "";
}

}  // namespace

bool InstanceLock::HasPredecessor() {
  // Users who all have one number here differ only in the root that each has got.
  const std::string root = geteuid() == kUnmappedUser ? place_.FindRoot() : place_.usual_root();
  const std::string name =
      fmt::format("shmwarden-{}-{:x}", geteuid(),
                  Hash(fmt::format("{}/{} {}", root, place_.scope_name(), MountUnder(root))));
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
  // These can bear marks.
  for (const char* leaf : {state_file::kStartLock, state_file::kClientsLock})
    dir->scope.OpenFile(leaf, O_RDONLY | O_CREAT);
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

void InstanceLock::ShowLife() const {
  const std::array<timespec, 2> only_access{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  futimens(lock_.get(), only_access.data());
}

void InstanceLock::MarkRunning() const {
  for (const char* leaf : {state_file::kCleanExit, state_file::kPartlySwept})
    dir().scope.RemoveFile(leaf);
}

void InstanceLock::MarkCleanExit() const {
  if (HasItsFile()) dir().scope.OpenFile(state_file::kCleanExit, O_WRONLY | O_CREAT);
}

void InstanceLock::ClearDoorbell() const {
  while (Accept(doorbell_)) {
  }
}

}  // namespace shmwarden
