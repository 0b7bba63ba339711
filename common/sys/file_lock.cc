#include "common/sys/file_lock.h"

#include <sys/file.h>
#include <sys/mman.h>

namespace shmwarden {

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
  // LockAlone says why.
  const bool needs_writing = outcome == LockOutcome::kFailed && errno == EBADF;
  const Fd writable = needs_writing ? ReopenAsOwner(fd, O_RDWR) : Fd();
  if (writable) outcome = LockFile(fd = writable.get(), LockMode::kExclusive);
  if (outcome == LockOutcome::kBusy) return LockState::kHeld;
  if (outcome == LockOutcome::kFailed) return LockState::kCannotTell;
  UnlockFile(fd);
  return LockState::kFree;
}

}  // namespace shmwarden
