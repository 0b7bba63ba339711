// The order among those who wait for the locks of one directory.
//
// A waiter has a ticket, a file whose name is its time of arrival and whose stamp has its wish. It
// leaves to those with earlier tickets what they can use. It renews its own several times a second,
// and one that is not renewed does not count, so a stopped waiter is passed over until it goes on.
//
// The queue only decides who tries first. Nothing in it can let two holders in.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "libclient/locks/held_slot.h"

namespace shmwarden {

inline constexpr Duration kRenewTicketEvery = 150ms;
inline constexpr Duration kTicketLapses = 600ms;

// What stands for the lock in a Wish. `stem` is a slot's path without its number.
uint64_t LockKey(std::string_view stem);
// Whether that waiter could use that slot.
bool CouldUse(const LockHolder& waiter, uint64_t lock, int slot);
bool HasLapsed(const LockHolder& waiter);
SystemTime ArrivalOf(const LockHolder& waiter);
// All that are not provably dead, in their order.
std::vector<LockHolder> ListWaiters(const std::string& stem);

class Queue {
 public:
  // This is the arrival, but there is no ticket yet.
  Queue(std::string directory, Wish wish, Taker& taker);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Makes the ticket, or renews it. One who cannot make one waits behind all the others.
  void Attend();
  // A thread that `may_return` gets its place back if it asks for the same within a second.
  void Leave(bool may_return);

  // The earlier waiters that count and share a lock with us, the latest first. The list ends early
  // at one who could use all that we could, unless it is to be `whole`. The tickets of the dead
  // are removed on the way.
  std::vector<LockHolder> Ahead(bool whole);
  bool WantsAllOfOurs(const LockHolder& waiter) const;
  // These two find tickets that were made after ours, but for an earlier arrival.
  void Notice(std::string_view leaf);
  void ListAgain();

 private:
  bool MayHaveWaiters() const;
  void RaiseFlags() const;
  uint64_t Subject() const;

  std::string directory_;
  Taker& taker_;
  LockStamp stamp_;  // With the wish.
  SystemTime arrival_;
  Fd flags_;  // The directory.
  bool has_attended_ = false;
  std::set<std::string> earlier_;
};

}  // namespace shmwarden
