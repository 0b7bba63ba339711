// The kernel's locks on a lock file. They end with their holder, and every process of this boot
// sees them, whatever its user or its container.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "common/sys/fd.h"
#include "common/sys/file_facts.h"
#include "common/sys/file_lock.h"

namespace shmwarden {

// Whom the locks stand for.
enum class Reach : uint8_t {
  kProgram,  // This process, until it calls exec.
  kProcess,  // This process, also after an exec.
  kForks,    // This process and its forks, through a descriptor.
};

// Its main part is an exclusive flock, which every version of shmwarden takes to remove a lock
// file.
class KernelLock {
 public:
  KernelLock() = default;
  // Takes on the flock that `locked` has, or is empty if it cannot. The caller keeps a Session open
  // from before it opens the file, since a fork would inherit the lock with the descriptor.
  KernelLock(Fd locked, Reach reach);
  KernelLock(KernelLock&&) noexcept = default;
  KernelLock& operator=(KernelLock other) noexcept;
  ~KernelLock();

  explicit operator bool() const { return mapping_ || shared_; }
  // Only with Reach::kForks.
  int descriptor() const { return shared_.get(); }

  // With Reach::kProcess, adds a record lock: no other sort outlasts an exec without passing to
  // forks too. This process must have closed the file.
  void OutlastExec(const std::string& path);
  // A process loses that lock whenever it closes any descriptor of the file. So this closes one of
  // a file that we hold, and takes the lock again.
  static void CloseOwnFile(Fd file);

  // Also for all that have inherited the descriptor.
  void Unlock() noexcept;

 private:
  void Drop() noexcept;

  Reach reach_ = Reach::kProgram;
  pid_t pid_ = 0;
  Inode file_;
  Mapping mapping_;
  Fd shared_;
  Fd record_lock_;
};

// Whether a holder has either lock. One who probes, or removes the file, has the flock for a
// moment.
LockState ProbeKernelLocks(int file);
bool HasRecordLock(int file);

}  // namespace shmwarden
