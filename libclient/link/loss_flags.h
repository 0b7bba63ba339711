// The last way by which a process without a journal can say that a record of its is lost.
//
// A flag is made beforehand and held through a mapping, so to raise it takes no path, descriptor,
// right or room. It is raised by punching a hole through that mapping, which sets the file's time.
// schema/state_names.h says how the tracker reads it.
#pragma once

#include <map>

#include "common/base/identity.h"
#include "common/sys/file_identity.h"
#include "common/sys/state_dir.h"

namespace shmwarden {

class LossFlags {
 public:
  // Makes the flag for the /dev/shm that this process has now, if that is missing.
  void MakeSureOfOne(const StatePlace& place, const ProcessKey& self);
  // Whether the process has made one there, before an exec or since.
  static bool Exists(const StatePlace& place, const ProcessKey& self);
  bool HasOneHere() const;
  // Whether it has been on other /dev/shms, and has yet to make one on this.
  bool AreAllElsewhere() const;
  // A journal on this /dev/shm has taken its place.
  void DropTheOneHere();
  void DropAll() { flags_.clear(); }

  // Raises those that this process has left behind by a change of its root or its mounts. False
  // once for each that could not be made, or may not have been raised.
  [[nodiscard]] bool RaiseThoseElsewhere();
  void RaiseAll() const;

 private:
  struct Flag {
    Mapping mapping;  // Empty if it could not be made.
    bool is_sized = false;
  };

  // By the /dev/shm that the process had when it made each.
  std::map<Inode, Flag> flags_;
};

}  // namespace shmwarden
