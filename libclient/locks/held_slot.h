// One slot, held until Release or the end of the process that took it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libclient/locks/stamped_file.h"

namespace shmwarden {

// Who takes slots.
struct Taker {
  Reach reach = Reach::kProcess;
  LockStamp stamp = OwnStamp();
  std::optional<StampedFile> ticket = {};  // While it waits. Its first slot may be made of this.
};

class HeldSlot {
 public:
  // `dead` is the holder that the slot's file names, if there is a file. Fails with EEXIST if
  // another has been quicker, or that file can be neither removed nor held.
  static Result<HeldSlot> Take(const std::string& path, int number,
                               const std::optional<LockHolder>& dead, Taker& taker);

  // Does nothing in the child of a fork.
  Status Release();
  // For the fork that keeps a command's slot.
  void ReleaseInFork();

  int number() const { return number_; }
  // With Reach::kForks, whoever has a copy of this keeps the slot from being taken over.
  int descriptor() const;

 private:
  explicit HeldSlot(int number);
  // Removes a dead holder's file, or failing that becomes its heir.
  Breaking Succeed(const LockHolder& dead, const Taker& taker);
  void LeaveNote(const std::string& path, const Taker& taker);

  int number_;
  pid_t pid_;
  KernelLock inherited_;             // Only an heir has this.
  std::optional<StampedFile> file_;  // The slot's, or an heir's note.
};

}  // namespace shmwarden
