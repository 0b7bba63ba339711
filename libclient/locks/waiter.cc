#include "libclient/locks/waiter.h"

#include <poll.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/process.h"
#include "libclient/link/cancellation.h"
#include "libclient/link/session.h"

namespace shmwarden {
namespace {

constexpr size_t kHoldersNamed = 4;
constexpr Duration kShortestPause = 1ms;
constexpr Duration kLongestPause = 100ms;
constexpr Duration kRecheckUnwatched = 20ms;
// Even one who stands behind another looks at the slots this often. It may be able to tell that a
// holder is dead where the other cannot.
constexpr Duration kLookAtSlotsEvery = 450ms;
// From the death of a `lock` until its keeper has ended the command and let go.
constexpr Duration kTimeToLetGo = 250ms;

Wish WishFor(const std::vector<std::string>& stems, int slots, int count) {
  Wish wish{.slots = slots, .count = count};
  for (size_t index = 0; count > 0 && index < stems.size(); ++index)
    wish.locks.push_back(LockKey(stems[index]));
  return wish;
}

// A slot that is just changing hands is neither free nor taken, so a deadline waits for that.
Duration Grace(const Obstacles& obstacles) {
  if (obstacles.is_about_to_go) return kTicketLapses + kRenewTicketEvery;
  const bool has_one_ended = std::ranges::any_of(obstacles.holders, [](const LockHolder& holder) {
    return holder.state == LockHolder::kOutlived || holder.state == LockHolder::kDead;
  });
  return has_one_ended ? kTimeToLetGo : 0s;
}

std::vector<LockHolder> AllOf(const Obstacles& obstacles) {
  std::vector<LockHolder> all = obstacles.holders;
  all.insert(all.end(), obstacles.waiters.begin(), obstacles.waiters.end());
  return all;
}

// It may last for ever, so it is the one place where the library lets a thread be cancelled.
int Await(std::vector<pollfd>& wanted, SteadyTime deadline) {
  const ProgramMayUnwind may_unwind;
  return poll(wanted.data(), wanted.size(), MillisecondsUntil(deadline));
}

}  // namespace

std::string Describe(const Obstacles& obstacles) {
  std::string message = "no slot is free";
  for (size_t index = 0; index < std::min(obstacles.holders.size(), kHoldersNamed); ++index)
    message += Concat(index == 0 ? ": " : ". ", Describe(obstacles.holders[index]));
  if (obstacles.waiters.empty()) return message;
  const LockStamp& first = *obstacles.waiters.front().stamp;
  return Concat(message, obstacles.holders.empty() ? ": process " : ". Process ", first.process.pid,
                " (", Printable(first.command), ") has waited longer");
}

Status Holding::Release() {
  Status first;
  for (HeldSlot& slot : std::exchange(slots, {})) {
    Status released = slot.Release();
    if (first.ok()) first = std::move(released);
  }
  return first;
}

Waiter::Waiter(std::vector<std::string> stems, int slots, int count, const WaitTerms& terms)
    : stems_(std::move(stems)),
      terms_(terms),
      taker_{terms.reach},
      queue_(ParentOf(stems_.front()), WishFor(stems_, slots, count), taker_),
      pause_(kShortestPause) {}

Status Waiter::Wait(const Try& attempt) {
  const Result<bool> is_over = WaitInQueue(attempt);
  Status status = is_over.ok() && !*is_over ? TryLast(attempt) : is_over.status();
  // The slow close comes first, so that one who returns is out of the queue only for a moment.
  if (!status.ok()) notifier_ = {};
  queue_.Leave(status.Is(EINTR) || status.Is(ETIMEDOUT));
  return status;
}

void Waiter::Listen() {
  notifier_ = Inotify::Open();
  watch_ = notifier_.Watch(ParentOf(stems_.front()),
                           IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO);
}

Result<bool> Waiter::WaitInQueue(const Try& attempt) {
  if (SteadyNow() >= terms_.deadline) return false;
  Obstacles obstacles;
  Result<bool> is_over = attempt(queue_.Ahead(true), obstacles);
  if (!is_over.ok() || *is_over) return is_over;
  // The loop begins with another try, since a release may have come before the watch.
  Listen();
  SteadyTime next_renewal;
  SteadyTime next_full_look;
  for (SteadyTime now = SteadyNow(); now < terms_.deadline; now = SteadyNow()) {
    if (now >= next_renewal) {
      queue_.Attend();
      next_renewal = now + kRenewTicketEvery;
    }
    const bool is_full_look = now >= next_full_look;
    const std::vector<LockHolder> ahead = queue_.Ahead(is_full_look);
    if (!is_full_look && !ahead.empty() && queue_.WantsAllOfOurs(ahead.back())) {
      SHMWARDEN_TRY(Sleep({ahead.back()}, true, std::min(terms_.deadline, next_renewal)));
      continue;
    }
    is_over = attempt(ahead, obstacles = {});
    if (!is_over.ok() || *is_over) return is_over;
    if (is_full_look) {
      if (terms_.while_waiting) SHMWARDEN_TRY(terms_.while_waiting(obstacles));
      if (watch_ < 0) queue_.ListAgain();
      next_full_look = now + kLookAtSlotsEvery;
    }
    SHMWARDEN_TRY(Sleep(AllOf(obstacles), false, std::min(terms_.deadline, next_renewal)));
  }
  return false;
}

Status Waiter::TryLast(const Try& attempt) {
  for (const SteadyTime start = SteadyNow();;) {
    Obstacles obstacles;
    const Result<bool> is_over = attempt(queue_.Ahead(true), obstacles);
    if (!is_over.ok() || *is_over) return is_over.status();
    const SteadyTime end = start + Grace(obstacles);
    if (SteadyNow() >= end) return Error{kTimedOut, Describe(obstacles)};
    // A signal does not end this, or a caller that tries again after each would never be done.
    (void)Sleep(AllOf(obstacles), false, end);
  }
}

Status Waiter::Sleep(const std::vector<LockHolder>& watched, bool is_behind, SteadyTime until) {
  Duration recheck = watch_ >= 0 ? kRenewTicketEvery : kRecheckUnwatched;
  std::vector<Fd> pidfds;
  std::vector<pollfd> wanted{{notifier_.fd(), POLLIN, 0}};
  for (const LockHolder& one : watched) {
    if (one.state == LockHolder::kCannotTell) continue;
    if (one.state != LockHolder::kAlive || !one.is_in_sight) {
      recheck = std::min(recheck, one.state == LockHolder::kAlive ? kLongestPause : pause_);
      continue;
    }
    Result<Fd> pidfd = OpenProcess(one.stamp->process);
    if (pidfd.Is(ESRCH)) return {};
    if (!pidfd.ok()) recheck = std::min(recheck, kRecheckUnwatched);
    if (pidfd.ok()) wanted.push_back({pidfds.emplace_back(std::move(*pidfd)).get(), POLLIN, 0});
  }
  // With nobody to watch, a slot has changed hands under our try.
  if (watched.empty()) recheck = std::min(recheck, pause_);
  until = std::min(until, SteadyNow() + recheck);
  while (true) {
    const int ready = Await(wanted, until);
    if (ready < 0) return SystemError("the wait for the lock ended");
    const bool is_only_an_event = ready == 1 && wanted[0].revents != 0;
    if (is_only_an_event && !HasHeardOfChange(is_behind) && SteadyNow() < until) continue;
    pause_ = ready == 0 ? std::min(pause_ * 2, kLongestPause) : kShortestPause;
    return {};
  }
}

bool Waiter::HasHeardOfChange(bool is_behind) {
  bool matters = false;
  notifier_.Drain([&](const Inotify::Event& event) {
    if (event.leaf.empty()) queue_.ListAgain();
    if ((event.mask & IN_CREATE) != 0) return queue_.Notice(event.leaf);
    const auto is_slot_of = [&](const std::string& stem) {
      return event.leaf.starts_with(LeafOf(stem));
    };
    matters |= event.leaf.empty() || IsTicket(event.leaf) ||
               (!is_behind && (IsHeirNote(event.leaf) || std::ranges::any_of(stems_, is_slot_of)));
  });
  return matters;
}

Inotify Waiter::TakeNotifier() {
  notifier_.Unwatch(std::exchange(watch_, -1));
  return std::move(notifier_);
}

bool LeaveToAnother(const std::vector<LockHolder>& ahead, const std::string& stem, int slot,
                    const std::optional<LockHolder>& dead, Obstacles& obstacles) {
  const auto earlier = std::ranges::find_if(
      ahead, [&](const LockHolder& waiter) { return CouldUse(waiter, LockKey(stem), slot); });
  if (earlier == ahead.end()) return false;
  // From another container nobody can tell that a holder without a kernel lock is dead. If its file
  // has to stay, then to leave it to an earlier waiter could be to leave it for ever.
  if (dead && !Break(*dead) && !dead->stamp->locked_on) return false;
  obstacles.waiters.push_back(*earlier);
  obstacles.is_about_to_go |= earlier->stamp->wish.count == 1;
  return true;
}

}  // namespace shmwarden
