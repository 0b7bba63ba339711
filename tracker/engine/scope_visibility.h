// What can be seen from here of the processes of another scope.
//
// A pid namespace sees into those below it, and into no other. So to find a process proves that it
// lives, and not to find it proves nothing, unless we are known to be above its namespace.
#pragma once

#include <set>

#include "common/base/identity.h"
#include "common/sys/state_dir.h"

namespace shmwarden {

class ScopeVisibility {
 public:
  ScopeVisibility(const StatePlace& place, const OwnedDir& scope);

  // If so, it also notes in the scope that we can see into it.
  bool Sees(const ProcessKey& process) const;
  // Whether a process that it does not see has gone.
  bool SeesAll() const;

 private:
  const StatePlace& place_;
  const OwnedDir& scope_;
  const bool has_ended_;
  const std::set<ProcessKey> visible_;  // Empty where the answer needs no search.
};

}  // namespace shmwarden
