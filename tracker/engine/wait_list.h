// The resources that the gate has turned back, and when each is tried again. Nothing tells us that
// an object's last user has gone, so we must ask: soon at first, and then once a second for as long
// as it takes.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/base/clock.h"
#include "tracker/core/due_queue.h"

namespace shmwarden {

class WaitList {
 public:
  struct Entry {
    Due due;
    Duration pause{};
    SteadyTime at;
    SteadyTime since;  // When it was first turned back.
  };

  // Adds it, or puts it off further. `took` is how long this try has taken. Slow tries, and a long
  // list, make the pauses longer, so that they take a small share of the tracker's time.
  void PutOff(const Due& due, SteadyTime now, Duration took);
  void Erase(RowId id);

  // The one whose time came first, if that was no later than `now`. It stays on the list.
  std::optional<Due> FindRipe(SteadyTime now) const;
  SteadyTime next() const { return schedule_.empty() ? kNever : schedule_.begin()->first; }
  const std::map<RowId, Entry>& entries() const { return entries_; }

 private:
  std::map<RowId, Entry> entries_;
  std::set<std::pair<SteadyTime, RowId>> schedule_;
};

}  // namespace shmwarden
