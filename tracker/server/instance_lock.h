// What makes a process the one tracker of its scope.
#pragma once

#include "common/sys/state_dir.h"

namespace shmwarden {

class InstanceLock {
 public:
  explicit InstanceLock(StateDir dir) : dir_(std::move(dir)) {}

  // False if another tracker has the scope. Makes the directory again if it has been deleted.
  Result<bool> Take();
  // Whether the state directory is still the one that was taken.
  bool IsIntact() const;
  // Leaves the time for a successor to read.
  void Heartbeat() const;
  void MarkCleanExit() const;

  // Readable when a would-be successor has found the state directory deleted. May be negative.
  int doorbell() const { return doorbell_.get(); }
  void ClearDoorbell() const;

 private:
  bool HasPredecessor();

  StateDir dir_;
  Fd scope_;
  Fd lock_;
  Fd doorbell_;  // Last, so that it is the first to close.
};

}  // namespace shmwarden
