// Keeps the tracker in the directory that its clients are in.
//
// People delete state directories. The tracker's handles then lead to one that nobody can reach,
// which is safe, but the next client makes a new directory and writes its journal there. So before
// each read, the keeper checks that the place still leads to ours, and if not it follows or
// rebuilds.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/base/clock.h"
#include "tracker/daemon/instance_lock.h"

namespace shmwarden {

class DirectoryKeeper {
 public:
  // `move_in` runs after the directory has been taken anew.
  DirectoryKeeper(InstanceLock& lock, std::function<bool()> has_nothing_to_lose,
                  std::function<void()> move_in)
      : lock_(lock),
        has_nothing_to_lose_(std::move(has_nothing_to_lose)),
        move_in_(std::move(move_in)) {}

  // Says whether every journal that a client can have made is in our directory.
  bool Follow();
  // Has the next Follow also look for the lock file and the socket.
  void Inspect() { inspect_ = true; }

  // Whether this tracker has no directory to come back to, and should exit.
  bool HasGivenUp() const { return state_ == State::kGivenUp; }
  // When it will next try to rebuild.
  SteadyTime next_deadline() const { return state_ == State::kDeleted ? rebuild_at_ : kNever; }

 private:
  enum class State : uint8_t { kAtHome, kDeleted, kGivenUp };

  bool HasBeenMadeAgain() const;
  bool TakeAgain();

  InstanceLock& lock_;
  std::function<bool()> has_nothing_to_lose_;
  std::function<void()> move_in_;
  State state_ = State::kAtHome;
  SteadyTime rebuild_at_;
  std::string last_failure_;  // So that each is logged once.
  bool inspect_ = false;
};

}  // namespace shmwarden
