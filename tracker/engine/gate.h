// Every removal that the tracker makes passes through here, whoever asks for it. The core says what
// is due, and the gate says whether it goes.
//
// Records can be wrong by omission: they know nothing of a program that is not wrapped, or that is
// in another container. So unless the object's own program has asked for this very end, the gate
// asks the kernel. That nobody uses an object is never a reason to remove it, only the last check.
#pragma once

#include <optional>

#include "tracker/core/core.h"
#include "tracker/core/rules.h"
#include "tracker/engine/inputs.h"

namespace shmwarden {

// It lives for one run of removals.
class Gate {
 public:
  Gate(Core& core, Objects& objects) : core_(core), objects_(objects) {}

  // `grace` is how long a lock may take to pass from its last holder to a waiter.
  Removal Pass(Target target, Grounds grounds, Duration grace = 0s);
  static Target TargetOf(const Resource& resource);
  // Whether nobody uses it, so that it can stand in for a new object of its name.
  bool MayPassOn(const Resource& resource);
  // Whether it would ask neither the core nor the kernel about the users of that resource, which
  // must be due. A gate on another thread may pass such a one.
  static bool AsksNothingOf(const Resource& resource);

 private:
  // These two give nothing if they have nothing against the removal.
  std::optional<Removal> CheckUse(const Target& target, Grounds grounds);
  std::optional<Removal> CheckLocks(const Target& target, Duration grace);

  Core& core_;
  Objects& objects_;
  ParentCache parents_;
};

}  // namespace shmwarden
