// Locks made of the files PATH.0 to PATH.n-1. A slot is taken by creating its file, so these locks
// exclude, and respect, programs that do the same with plain O_EXCL.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/sys/inotify.h"
#include "libclient/locks/lock_holder.h"

namespace shmwarden {

// One slot, held until Release or the end of the process that took it.
class HeldSlot {
 public:
  // Fails with EEXIST if it is taken. The path must have been resolved.
  static Result<HeldSlot> Take(const std::string& path, int number);

  // Does nothing in the child of a fork.
  Status Release() const;

  std::string path;
  int number = 0;
  Inotify
      notifier;  // Closing an inotify descriptor takes milliseconds, so that is left until later.

 private:
  bool HasBeenReplaced() const;

  Identity identity_;
  int32_t pid_ = 0;
  // These two are set only where a successor can have the same identity.
  std::optional<LockStamp> stamp_;
  SystemTime written_;
};

// Deadlines are on the monotonic clock. A wait fails with kTimedOut, naming the holders, or with
// EINTR after a signal handler has run.
class SlotLock {
 public:
  static Result<SlotLock> At(std::string_view path, int slots);

  Result<HeldSlot> Acquire(SteadyTime deadline);
  Status AwaitFreeSlot(SteadyTime deadline);
  // Those that are not provably dead, by slot.
  std::vector<std::pair<int, LockHolder>> Holders() const;

 private:
  SlotLock(std::string path, int slots) : path_(std::move(path)), slots_(slots) {}
  std::string SlotPath(int slot) const;
  // Breaks what is stale on the way. Without a free slot, `holders_` says who is in each.
  std::optional<int> FindFreeSlot();
  Result<int> AwaitSlot(SteadyTime deadline);
  Status AwaitChange(SteadyTime deadline);
  bool DrainNotifier();

  std::string path_;
  int slots_;
  std::vector<LockHolder> holders_;
  Inotify notifier_;
  int watch_ = -1;
  bool settled_ = false;
};

}  // namespace shmwarden
