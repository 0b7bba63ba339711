// Takes what is to go to the gate, and tells the core, the history and the watchers how that went.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "schema/queries.h"
#include "tracker/engine/committer.h"
#include "tracker/engine/gate.h"
#include "tracker/engine/wait_list.h"

namespace shmwarden {

class Reclaimer {
 public:
  Reclaimer(Core& core, Committer& committer, const EngineInputs& inputs)
      : core_(core), committer_(committer), inputs_(inputs) {}

  // Before a turn reads its records. Says whether that turn will try again something that waits.
  bool BeginTurn();
  // A lock that the dead held is now on its way to a waiter.
  void NoteEnding() { last_ending_ = inputs_.clock.Steady(); }
  // Removes what is due. It stops after `duration`, so that clients get their turn.
  void RunFor(Duration duration);
  // Removes the resource ahead of its turn, if it is due.
  void Settle(RowId id);
  // Gives the resource to a process that wants its name, if it awaits that and nobody uses it. It
  // is not removed, since whoever waits for it to go would take that for its maker's success.
  bool PassOn(RowId id, const ProcessKey& heir);
  // Says whether the object was there to be removed.
  Result<bool> Clean(const op::Clean& clean);
  // Has all that waits tried again, as if it had just fallen due.
  void RetryWaiting();
  // The same, and until then no tensor waits out its time: the room is needed, or all is ending.
  void Hurry(SteadyTime until);
  SteadyTime next_retry() const { return waiting_.next(); }
  size_t waiting() const { return waiting_.entries().size(); }

  // How many objects are due, or still giving their room back.
  size_t pending() const { return core_.CountDue() + freeing_; }
  // Whether it must wait for the other thread before it goes on.
  bool saturated() const;
  uint64_t reclaimed() const { return reclaimed_; }
  uint64_t reclaimed_bytes() const { return reclaimed_bytes_; }

 private:
  std::optional<Due> Next();
  void ReclaimInBulk(SteadyTime deadline);
  void Reclaim(Gate& gate, const Due& due);
  bool MayBeInFlight(const Resource& resource);
  void TakeOutcome(const Due& due, Removal removal, SteadyTime began);
  // They may have waited for nothing but what was at that path.
  void RetryDirectoriesAbove(std::string path);
  // For an object whose name has gone. `record` is 0 if it has none.
  void Finish(Removal removal, HistoryRow entry, RowId record);
  void Conclude(const Status& removed, HistoryRow entry, RowId record);
  void GiveUp(RowId record, const ObjectName& object, const std::string& why);

  Core& core_;
  Committer& committer_;
  const EngineInputs& inputs_;
  WaitList waiting_;
  SteadyTime turn_began_;
  SteadyTime last_ending_;
  SteadyTime hurry_until_;
  std::set<RowId> emptying_;  // Their records stay, so that a successor can finish the work.
  size_t freeing_ = 0;
  uint64_t reclaimed_ = 0;
  uint64_t reclaimed_bytes_ = 0;
};

}  // namespace shmwarden
