#include "tracker/engine/wait_list.h"

#include <algorithm>

namespace shmwarden {
namespace {

// A process that has just died can hold on to a mapping for a few milliseconds.
constexpr Duration kFirstPause = 4ms;
constexpr Duration kLongestPause = 1s;
constexpr Duration kPauseForEachEntry = 40us;
constexpr int kPausesForEachTry = 10;

}  // namespace

void WaitList::PutOff(const Due& due, SteadyTime now, Duration took) {
  Entry& entry = entries_.try_emplace(due.resource, Entry{.since = now}).first->second;
  schedule_.erase({entry.at, due.resource});
  entry.due = due;
  entry.pause = std::clamp(4 * entry.pause, kFirstPause, kLongestPause);
  const Duration for_the_others = kPauseForEachEntry * static_cast<int64_t>(entries_.size());
  entry.at = now + std::max({entry.pause, for_the_others, kPausesForEachTry * took});
  schedule_.emplace(entry.at, due.resource);
}

void WaitList::Erase(RowId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  schedule_.erase({found->second.at, id});
  entries_.erase(found);
}

std::optional<Due> WaitList::FindRipe(SteadyTime now) const {
  if (schedule_.empty() || next() > now) return std::nullopt;
  return entries_.at(schedule_.begin()->second).due;
}

}  // namespace shmwarden
