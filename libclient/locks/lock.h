// Locks made of the files PATH.0 to PATH.n-1. A slot is taken by creating its file, so these locks
// exclude, and respect, programs that do the same with plain O_EXCL.
#pragma once

#include <string>
#include <vector>

#include "libclient/locks/waiter.h"

namespace shmwarden {

inline constexpr int kMostSlots = 4096;

// The numbers of the slots that have a file among `leaves`, in order.
std::vector<int> SlotsAmong(const std::vector<std::string>& leaves, const std::string& stem);

class SlotLock {
 public:
  static Result<SlotLock> At(std::string_view path, int slots);

  Result<Holding> Acquire(const WaitTerms& terms);
  Status AwaitFreeSlot(const WaitTerms& terms);
  // Those that are not provably dead, by slot.
  std::vector<std::pair<int, LockHolder>> Holders() const;
  // The same for every slot that has a file, however many slots others give this lock.
  std::vector<std::pair<int, LockHolder>> AllHolders() const;
  std::vector<LockHolder> Waiters() const { return ListWaiters(stem_); }

 private:
  // It is given each slot that is free or has a dead holder, and returns true to end the search.
  using Taking = std::function<Result<bool>(int slot, const std::optional<LockHolder>& dead)>;

  SlotLock(std::string stem, int slots) : stem_(std::move(stem)), slots_(slots) {}
  std::string SlotPath(int slot) const;
  Result<bool> Search(const LockStamp& self, const Taking& take, Obstacles& obstacles);
  std::vector<std::pair<int, LockHolder>> HoldersOf(const std::vector<int>& slots) const;

  std::string stem_;
  int slots_;
  bool has_asked_tracker_ = false;
};

// A holder that left no kernel lock, in a container that has gone, is out of our sight but not of
// the tracker's. Says whether that has freed a slot.
bool AskTrackerAbout(const std::vector<LockHolder>& holders);

}  // namespace shmwarden
