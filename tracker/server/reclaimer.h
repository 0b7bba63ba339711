// Takes what the core says is due to the removers, and writes the history.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "common/kinds/kind_ops.h"
#include "tracker/server/ledger.h"

namespace shmwarden {

HistoryRow EntryFor(const Resource& resource, const Due& due, uint64_t bytes);

class Reclaimer {
 public:
  using Task = std::function<void()>;
  // Runs `work` on another thread, and then `done` on this one.
  using Offload = std::function<void(Task work, Task done)>;
  using Listener = std::function<void(const HistoryRow&)>;

  Reclaimer(Ledger& ledger, Offload offload, Listener listener)
      : ledger_(ledger), offload_(std::move(offload)), listener_(std::move(listener)) {}

  // Stops after `duration`, so that other clients get their turn.
  void RunFor(Duration duration);
  // Ahead of its turn, if it is due.
  void Settle(const Resource& resource);
  // An object that has no record, or is kept. Says whether it was removed.
  Result<bool> Clean(const Resource& object);
  void RetryPostponed();
  void Report(HistoryRow entry);

  // How many objects are due, or still giving their room back.
  size_t pending() const { return ledger_.core.CountDue() + freeing_; }
  // Whether it must wait for the other thread before it goes on.
  bool saturated() const;
  uint64_t reclaimed() const { return reclaimed_; }
  uint64_t reclaimed_bytes() const { return reclaimed_bytes_; }

 private:
  void Reclaim(ParentCache& parents, Due due);
  void FreeInBackground(Task rest, RowId directory);

  Ledger& ledger_;
  Offload offload_;
  Listener listener_;
  std::vector<Due> postponed_;
  std::set<RowId> emptying_;  // Their records stay, so that a successor can finish the work.
  size_t freeing_ = 0;
  uint64_t reclaimed_ = 0;
  uint64_t reclaimed_bytes_ = 0;
};

}  // namespace shmwarden
