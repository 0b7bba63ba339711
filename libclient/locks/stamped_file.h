// A file that says which process has made it, and that has a kernel lock while that one lives. It
// is a slot, an heir's note or a waiter's ticket. The tracker removes it if its maker dies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libclient/locks/kernel_lock.h"
#include "libclient/locks/lock_holder.h"

namespace shmwarden {

class StampedFile {
 public:
  // Fails with EEXIST if the name is taken. The path must have been resolved.
  static Result<StampedFile> Create(const std::string& path, LockStamp stamp, Reach reach);

  // A ticket becomes a slot in one step, which is much quicker than to make a file and remove
  // another. Fails with EEXIST if the name is taken.
  Status BecomeSlot(const std::string& path);

  // Fails with kNotFound if someone else has removed it.
  Status Remove();
  // For a fork of its maker, which has no record of it to correct.
  void RemoveInFork();

  const std::string& path() const { return path_; }
  const KernelLock& lock() const { return lock_; }

 private:
  Status Fill(int fd, LockStamp& stamp, Reach reach);
  bool MayIdentityRepeat() const { return stamp_.has_value(); }
  bool HasBeenReplaced() const;
  // While the result is open, no successor can get the file's identity.
  Fd Pin() const;

  std::string path_;
  Identity identity_;
  KernelLock lock_;
  // These two are set only where the identity may repeat.
  std::optional<LockStamp> stamp_;
  SystemTime written_;
};

}  // namespace shmwarden
