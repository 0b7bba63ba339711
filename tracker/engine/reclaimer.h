// Takes what is to go to the gate, and tells the core, the history and the watchers how that went.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "schema/queries.h"
#include "tracker/engine/committer.h"
#include "tracker/engine/gate.h"

namespace shmwarden {

class Reclaimer {
 public:
  Reclaimer(Core& core, Committer& committer, const EngineInputs& inputs)
      : core_(core), committer_(committer), inputs_(inputs) {}

  // Removes what is due. It stops after `duration`, so that clients get their turn.
  void RunFor(Duration duration);
  // Removes the resource ahead of its turn, if it is due.
  void Settle(RowId id);
  // Says whether the object was there to be removed.
  Result<bool> Clean(const op::Clean& clean);
  // For a resource of another scope's core. Says whether it was removed.
  bool RemoveAbandoned(const Resource& resource, Due due);
  void RetryPostponed();

  // How many objects are due, or still giving their room back.
  size_t pending() const { return core_.CountDue() + freeing_; }
  // Whether it must wait for the other thread before it goes on.
  bool saturated() const;
  uint64_t reclaimed() const { return reclaimed_; }
  uint64_t reclaimed_bytes() const { return reclaimed_bytes_; }

 private:
  void Reclaim(Gate& gate, Due due);
  void Requeue(std::vector<Due>& put_off);
  // `record` is dropped when that is done, if it is not 0.
  void FreeInBackground(std::function<void()> rest, RowId record);
  void Report(const Resource& resource, const Due& due, uint64_t bytes);

  Core& core_;
  Committer& committer_;
  const EngineInputs& inputs_;
  std::vector<Due> postponed_;
  std::vector<Due> waiting_;  // For other resources to go, however long that takes.
  std::set<RowId> emptying_;  // Their records stay, so that a successor can finish the work.
  size_t freeing_ = 0;
  uint64_t reclaimed_ = 0;
  uint64_t reclaimed_bytes_ = 0;
};

}  // namespace shmwarden
