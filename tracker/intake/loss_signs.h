// The notes and flags by which clients that cannot get into their scope say that a record is lost.
#pragma once

#include <set>
#include <string>

#include "common/base/identity.h"
#include "common/sys/owned_dir.h"

namespace shmwarden {

class LossSigns {
 public:
  LossSigns(const OwnedDir& scope, const OwnedDir& journals) : scope_(scope), journals_(journals) {}

  // Says whether there is one. Its client can make another, so it is spent from now on.
  bool TakeNote(const ProcessKey& process);
  bool HasRaisedFlag(const ProcessKey& process) const;
  // Its client has no way to make another, so a flag stays until that has died.
  void FinishFlag(const ProcessKey& process);
  // Call it only when their effect is on record.
  void RemoveSpent();

 private:
  const OwnedDir& scope_;
  const OwnedDir& journals_;
  std::set<std::string> spent_notes_;
  std::set<std::string> spent_flags_;
};

// Removes the lowered flags of dead clients, which a tracker that never knew those would leave.
void RemoveStrayFlags(const OwnedDir& journals);

}  // namespace shmwarden
