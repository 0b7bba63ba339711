// The wait that locks and picks share: try, take a place in the queue, and sleep until something
// has changed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/sys/inotify.h"
#include "libclient/locks/held_slot.h"
#include "libclient/locks/queue.h"

namespace shmwarden {

// What was in the way of one try.
struct Obstacles {
  std::vector<LockHolder> holders;
  std::vector<LockHolder> waiters;  // Those to whom a free slot was left.
  bool is_about_to_go = false;      // One of those can take what it wants now.
};
// "no slot is free: '/tmp/gpu.0' is held by process 4312 (train.py)".
std::string Describe(const Obstacles& obstacles);

struct WaitTerms {
  // A wait fails with kTimedOut, naming the holders, or with EINTR after a signal handler has run.
  SteadyTime deadline = kNever;
  Reach reach = Reach::kProcess;
  // It is called when the wait begins, and then about twice a second. An error ends the wait.
  std::function<Status(const Obstacles&)> while_waiting = {};
};

// What a wait has won.
struct Holding {
  std::vector<HeldSlot> slots;
  // To close an inotify descriptor takes milliseconds, so that is left until the slots have gone.
  Inotify notifier;

  // Releases all, and returns the first failure.
  Status Release();
};

class Waiter {
 public:
  // It is given the waiters that are ahead. It returns true when the wait is over.
  using Try = std::function<Result<bool>(const std::vector<LockHolder>& ahead, Obstacles&)>;

  // As a `count`: it takes no place in the queue, and nobody is ahead.
  static constexpr int kOutsideQueue = 0;

  // `stems` are the locks' paths without a slot's number, all in one directory.
  Waiter(std::vector<std::string> stems, int slots, int count, const WaitTerms& terms);

  Status Wait(const Try& attempt);
  Taker& taker() { return taker_; }
  Inotify TakeNotifier();

 private:
  // Returns true when the wait is over, and false at the deadline.
  Result<bool> WaitInQueue(const Try& attempt);
  Status TryLast(const Try& attempt);
  void Listen();
  // `watched` are the holders, or else the one waiter that we stand behind.
  Status Sleep(const std::vector<LockHolder>& watched, bool is_behind, SteadyTime until);
  bool HasHeardOfChange(bool is_behind);

  std::vector<std::string> stems_;
  const WaitTerms& terms_;
  Taker taker_;
  Queue queue_;
  Inotify notifier_;
  int watch_ = -1;
  Duration pause_;  // Until the next look at a holder whose end nothing announces.
};

// Leaves that slot to one of the waiters `ahead` if that could use it, and says whether it has. The
// waiter is noted among the obstacles. If the slot has the file of a `dead` holder, that is
// removed.
bool LeaveToAnother(const std::vector<LockHolder>& ahead, const std::string& stem, int slot,
                    const std::optional<LockHolder>& dead, Obstacles& obstacles);

}  // namespace shmwarden
