#include "libclient/locks/kernel_lock.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "common/base/text.h"
#include "libclient/link/session.h"

namespace shmwarden {
namespace {

struct RecordLock {
  pid_t pid;  // A fork has a copy of the list, and none of the locks.
  int fd;
};

// A Session guards it. It is never destroyed, since a program's exit handlers may call in.
std::map<Inode, RecordLock>& RecordLocks() {
  static auto* const locks = new std::map<Inode, RecordLock>();
  return *locks;
}

// The program may have closed our descriptor, and been given that number again.
bool IsOpenOn(int fd, const Inode& file) {
  const auto facts = PeekAt(fd, "");
  return facts && InodeOf(*facts) == file;
}

// The descriptor that an earlier program of this process has left for its record lock, or -1.
int FindInherited(const Inode& file) {
  for (const std::string& name : List("/proc/self/fd")) {
    const int fd = ParseNumber<int>(name).value_or(-1);
    if (fcntl(fd, F_GETFD) == 0 && IsOpenOn(fd, file)) return fd;
  }
  return -1;
}

bool TakeRecordLock(int fd) {
  struct flock whole {
    .l_type = F_RDLCK, .l_whence = SEEK_SET
  };
  return fcntl(fd, F_SETLK, &whole) == 0;
}

}  // namespace

KernelLock::KernelLock(Fd locked, Reach reach) : reach_(reach), pid_(getpid()) {
  SHMWARDEN_CHECK(Session::IsOpenOnThisThread());
  if (const auto facts = StatAt(locked.get(), "")) file_ = InodeOf(*facts);
  if (reach == Reach::kForks) {
    shared_ = std::move(locked);
    return;
  }
  mapping_ = Mapping(locked.get(), 1, PROT_NONE);
  if (mapping_ && madvise(mapping_.data(), 1, MADV_DONTFORK) != 0) mapping_ = {};
  if (!mapping_) UnlockFile(locked.get());
}

KernelLock& KernelLock::operator=(KernelLock other) noexcept {
  Drop();
  reach_ = other.reach_;
  pid_ = other.pid_;
  file_ = other.file_;
  mapping_ = std::move(other.mapping_);
  shared_ = std::move(other.shared_);
  record_lock_ = std::move(other.record_lock_);
  return *this;
}

KernelLock::~KernelLock() { Drop(); }

void KernelLock::OutlastExec(const std::string& path) {
  if (reach_ != Reach::kProcess || !mapping_) return;
  const Session guard;
  Fd file = CopyForExec(OpenToLook(path).get());
  // On NFS our own flock is in the way.
  if (!file || !IsOpenOn(file.get(), file_) || !TakeRecordLock(file.get())) return;
  RecordLocks().insert_or_assign(file_, RecordLock{pid_, file.get()});
  record_lock_ = std::move(file);
}

void KernelLock::CloseOwnFile(Fd file) {
  const auto facts = StatAt(file.get(), "");
  if (!facts) return;
  const Inode inode = InodeOf(*facts);
  const Session guard;
  auto found = RecordLocks().find(inode);
  if (found == RecordLocks().end()) {
    const int inherited = FindInherited(inode);
    if (inherited < 0) return;
    // The exec has taken our flock. We need that back before the close leaves us with no lock, and
    // it is never given up, since this program has no handle to the slot.
    Fd again = Open(ProcPath(file.get()), O_RDONLY);
    if (LockFile(again.get(), LockMode::kExclusive, kPatienceWithProbes) == LockOutcome::kTaken)
      KernelLock(std::move(again), Reach::kProgram).mapping_.Release();
    found = RecordLocks().emplace(inode, RecordLock{getpid(), inherited}).first;
  }
  file = {};
  if (found->second.pid == getpid() && IsOpenOn(found->second.fd, inode))
    TakeRecordLock(found->second.fd);
}

void KernelLock::Unlock() noexcept {
  if (shared_) UnlockFile(shared_.get());
  Drop();
}

void KernelLock::Drop() noexcept {
  if (record_lock_) {
    const Session guard;
    const auto found = RecordLocks().find(file_);
    if (found != RecordLocks().end() && found->second.fd == record_lock_.get())
      RecordLocks().erase(found);
    if (!IsOpenOn(record_lock_.get(), file_)) record_lock_.Release();
    record_lock_ = {};
  }
  // In a fork, something else may be at that address.
  if (mapping_ && getpid() != pid_) mapping_.Release();
  mapping_ = {};
  shared_ = {};
}

bool HasRecordLock(int file) {
  struct flock whole {
    .l_type = F_WRLCK, .l_whence = SEEK_SET
  };
  return fcntl(file, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

LockState ProbeKernelLocks(int file) {
  // It is shared, so that two who probe do not take each other for holders.
  const LockOutcome outcome = LockFile(file, LockMode::kShared);
  if (outcome == LockOutcome::kFailed) return LockState::kCannotTell;
  if (outcome == LockOutcome::kBusy) return LockState::kHeld;
  UnlockFile(file);
  return HasRecordLock(file) ? LockState::kHeld : LockState::kFree;
}

}  // namespace shmwarden
