#include "tracker/daemon/life_cycle.h"

#include <algorithm>

#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

// The client that started us has yet to connect.
constexpr Duration kShortestIdle = 100ms;
// Until it can read it applies no death, so a drain would never end.
constexpr Duration kLongestWithoutReading = 2s;

bool HasSomethingToReclaim(const Job& job) {
  return !job.ended &&
         std::ranges::any_of(job.resources.all(), [](const Resource* one) { return !one->kept; });
}

// An owner in another cgroup is not being shut down with us. Its next call starts a new tracker.
bool MayEndWithUs(const Job& job) {
  return job.members.empty() || std::ranges::any_of(job.members, [](const Process* member) {
           return SharesOurCgroup(member->key.pid);
         });
}

}  // namespace

bool LifeCycle::HasNothingToWatch() const {
  const Table& table = engine_.table();
  // A run's process starts a tracker when it has something to report.
  const auto is_plain_run = [&](JobId id) { return table.FindJob(id)->is_plain_run(); };
  return table.watched() == 0 && table.live().empty() &&
         std::ranges::all_of(table.unattended(), is_plain_run) && journals_.empty() &&
         !engine_.IsReclaiming() && !engine_.HasUnsaved();
}

bool LifeCycle::IsDrained() const {
  for (const auto& [id, job] : engine_.table().jobs()) {
    if (HasSomethingToReclaim(job) && MayEndWithUs(job)) return false;
  }
  return engine_.IsSwept() && orphans_.next_deadline() == kNever;
}

bool LifeCycle::ShouldExit(bool has_connections) {
  const SteadyTime now = SteadyNow();
  if (has_connections || !HasNothingToWatch()) busy_at_ = now;
  if (!engine_.CannotRead()) read_at_ = now;
  const bool is_stuck = now - read_at_ > kLongestWithoutReading;
  if (stopping() || (state_ == State::kDraining && (IsDrained() || is_stuck))) return true;
  return idle_ && now - busy_at_ > std::max(*idle_, kShortestIdle);
}

}  // namespace shmwarden
