#include "common/sys/file_lock.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace shmwarden {
namespace {

// A program that is open for writing cannot be started.
Fd ReopenIfHarmless(int fd) {
  struct stat facts {};
  const bool is_plain = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) &&
                        (facts.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0;
  return is_plain ? Open(ProcPath(fd), O_RDWR | O_NONBLOCK) : Fd();
}

LockState ProbeForExclusiveLock(int fd) {
  const LockOutcome outcome = LockFile(fd, LockMode::kShared);
  if (outcome == LockOutcome::kBusy) return LockState::kHeld;
  if (outcome == LockOutcome::kTaken) {
    UnlockFile(fd);
    errno = EBADF;
  }
  return LockState::kCannotTell;
}

}  // namespace

LockOutcome LockFile(int fd, LockMode mode, Duration patience) {
  const int operation = (mode == LockMode::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  for (const SteadyTime deadline = SteadyNow() + patience;; Nap(1ms)) {
    // Read before the try, so that the last one comes after the deadline however long we slept.
    const bool is_last_try = SteadyNow() >= deadline;
    if (flock(fd, operation) == 0) return LockOutcome::kTaken;
    if (errno != EWOULDBLOCK) return LockOutcome::kFailed;
    if (is_last_try) return LockOutcome::kBusy;
  }
}

LockOutcome LockAlone(Fd& file) {
  const LockOutcome outcome = LockFile(file.get(), LockMode::kExclusive);
  if (outcome != LockOutcome::kFailed || errno != EBADF) return outcome;
  Fd writable = ReopenAsOwner(file.get(), O_RDWR);
  if (!writable) return outcome;
  file = std::move(writable);
  return LockFile(file.get(), LockMode::kExclusive);
}

void UnlockFile(int fd) { flock(fd, LOCK_UN); }

Mapping HoldShared(int fd) {
  SHMWARDEN_CHECK(fd < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY);
  if (LockFile(fd, LockMode::kShared, kPatienceWithProbes) != LockOutcome::kTaken) return {};
  return {fd, 1, PROT_NONE};
}

LockState ProbeLock(int fd) {
  LockOutcome outcome = LockFile(fd, LockMode::kExclusive);
  // NFS grants an exclusive lock only on a file that is open for writing.
  const bool needs_writing = outcome == LockOutcome::kFailed && errno == EBADF;
  const Fd writable = needs_writing ? ReopenIfHarmless(fd) : Fd();
  if (needs_writing && !writable) return ProbeForExclusiveLock(fd);
  if (writable) outcome = LockFile(fd = writable.get(), LockMode::kExclusive);
  if (outcome == LockOutcome::kBusy) return LockState::kHeld;
  if (outcome == LockOutcome::kFailed) return LockState::kCannotTell;
  UnlockFile(fd);
  return LockState::kFree;
}

}  // namespace shmwarden
