// Reaches the tracker on behalf of a program that must not be held up.
//
// It waits 1.5 s once, or less for a tracker that has visibly stood still for a while. If that
// brings no answer the tracker counts as stalled, and gets 20 ms a second until it answers again.
// Each request has a connection of its own, which costs microseconds.
#pragma once

#include <optional>

#include "libclient/link/channel.h"
#include "libclient/link/launcher.h"

namespace shmwarden {

class TrackerLink {
 public:
  // All else needs a place.
  void SetPlace(StatePlace place) { place_ = std::move(place); }
  bool has_place() const { return place_.has_value(); }
  const StatePlace& place() const;

  // These four start a tracker if none runs. The first may move to the private scope.
  Status Greet() { return Greet(MayMove::kYes); }
  Result<Reply> Ask(const Request& request);
  void CheckUp();
  // Any connection makes the tracker take a turn.
  void Wake();
  // Leaves the request in the socket's queue, where a stopped tracker finds it when it goes on.
  // The queue dies with the tracker, so for a request that `matters` the scope is marked.
  Status Post(const Request& request, bool matters, int enclosed = -1) const;
  // Passes the descriptor, and waits until the tracker has taken it, unless that is stalled.
  void HandOver(const Fd& fd);

  bool stalled() const { return stalled_at_.has_value(); }
  // Counts something that piles up while the tracker is stalled. False once there are `most`.
  bool SpendWhileStalled(int most);
  void AfterFork() { spent_while_stalled_ = 0; }

 private:
  Status Greet(MayMove may_move);
  // Runs `wait` with a deadline, unless this second's patience is used up.
  template <typename Wait>
  auto WithDeadline(Wait wait) -> decltype(wait(SteadyTime()));

  std::optional<StatePlace> place_;
  std::optional<SteadyTime> stalled_at_;
  int spent_while_stalled_ = 0;
};

}  // namespace shmwarden
