// What makes a process the one tracker of its scope, and the directory that it holds as such.
//
// That is a lock on a file in the directory. But the file goes when the directory is deleted, so
// the tracker also holds an abstract socket, the doorbell. A would-be successor finds that taken,
// rings, and leaves. So the tracker that has the records rebuilds the directory, and is not
// replaced by one that knows nothing.
#pragma once

#include <optional>

#include "common/sys/state_dir.h"

namespace shmwarden {

class InstanceLock {
 public:
  explicit InstanceLock(StatePlace place) : place_(std::move(place)) {}

  // Makes the directory, or makes it again. False if another tracker has the scope. Unless it
  // succeeds, dir() stays as it was.
  Result<bool> Take();
  // Whether the lock file is still the one that was taken.
  bool HasItsFile() const;

  const StatePlace& place() const { return place_; }
  // After the first Take. The reference stays good, and a later Take gives it the new directory.
  const StateDir& dir() const;

  // Leaves the time for a successor to read.
  void Heartbeat() const;
  // Tells clients only that we are not stopped, which a heartbeat does too.
  void ShowLife() const;
  void MarkRunning() const;
  void MarkCleanExit() const;

  // Readable when someone has rung. It may be negative.
  int doorbell() const { return doorbell_.get(); }
  void ClearDoorbell() const;

 private:
  bool HasPredecessor();

  const StatePlace place_;
  std::optional<StateDir> dir_;
  Fd lock_;
  Fd doorbell_;  // Last, so that it is the first to close.
};

}  // namespace shmwarden
