#include "libclient/locks/lock.h"

#include <sys/stat.h>

#include <algorithm>
#include <numeric>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"

namespace shmwarden {

std::vector<int> SlotsAmong(const std::vector<std::string>& leaves, const std::string& stem) {
  const std::string start = LeafOf(stem);
  std::vector<int> slots;
  for (const std::string& leaf : leaves) {
    const auto slot =
        leaf.starts_with(start) ? ParseNumber<int>(leaf.substr(start.size())) : std::nullopt;
    if (slot && *slot >= 0 && leaf == Concat(start, *slot)) slots.push_back(*slot);
  }
  std::ranges::sort(slots);
  return slots;
}

bool AskTrackerAbout(const std::vector<LockHolder>& holders) {
  return std::ranges::any_of(holders, [](const LockHolder& holder) {
    return holder.state == LockHolder::kCannotTell && Settle({{Kind::kFile, holder.path}});
  });
}

Result<SlotLock> SlotLock::At(std::string_view path, int slots) {
  if (slots < 1 || slots > kMostSlots) {
    return Error{kBadRequest, Concat("a lock has 1 to ", kMostSlots, " slots, not ", slots)};
  }
  if (path.empty()) return Error{kBadName, "the lock's path is empty"};
  // With its suffix, since PATH itself may be a directory or end in a slash.
  Result<std::string> first = ResolveName(Kind::kFile, Concat(path, ".0"));
  SHMWARDEN_TRY(first);
  const auto parent = StatAt(AT_FDCWD, ParentOf(*first).c_str());
  if (!parent || !S_ISDIR(parent->stx_mode)) {
    return Error{kNotFound, Concat("the lock's directory ", Quoted(ParentOf(*first)),
                                   " does not exist; make it first")};
  }
  first->pop_back();
  return SlotLock(std::move(*first), slots);
}

std::string SlotLock::SlotPath(int slot) const { return Concat(stem_, slot); }

std::vector<std::pair<int, LockHolder>> SlotLock::HoldersOf(const std::vector<int>& slots) const {
  const LockStamp self = OwnStamp();
  std::vector<std::pair<int, LockHolder>> holders;
  for (const int slot : slots) {
    std::optional<LockHolder> holder = ReadHolder(SlotPath(slot), self);
    if (holder && holder->state != LockHolder::kDead)
      holders.emplace_back(slot, std::move(*holder));
  }
  return holders;
}

std::vector<std::pair<int, LockHolder>> SlotLock::Holders() const {
  std::vector<int> slots(static_cast<size_t>(slots_));
  std::iota(slots.begin(), slots.end(), 0);
  return HoldersOf(slots);
}

std::vector<std::pair<int, LockHolder>> SlotLock::AllHolders() const {
  return HoldersOf(SlotsAmong(List(ParentOf(stem_)), stem_));
}

Result<bool> SlotLock::Search(const LockStamp& self, const Taking& take, Obstacles& obstacles) {
  for (int slot = 0; slot < slots_; ++slot) {
    std::optional<LockHolder> holder = ReadHolder(SlotPath(slot), self);
    if (!holder || holder->state == LockHolder::kDead) {
      Result<bool> is_over = take(slot, holder);
      if (!is_over.ok() || *is_over) return is_over;
      // Another has been quicker, or is to have it.
      holder = ReadHolder(SlotPath(slot), self);
      obstacles.is_about_to_go |= !holder && obstacles.waiters.empty();
    }
    if (holder) obstacles.holders.push_back(std::move(*holder));
  }
  if (std::exchange(has_asked_tracker_, true) || !AskTrackerAbout(obstacles.holders)) return false;
  obstacles = {};
  return Search(self, take, obstacles);
}

Status SlotLock::AwaitFreeSlot(const WaitTerms& terms) {
  Waiter waiter({stem_}, slots_, Waiter::kOutsideQueue, terms);
  const auto is_free = [](int /*slot*/, const std::optional<LockHolder>& dead) -> Result<bool> {
    return !dead || TryToBreak(*dead) != Breaking::kFailed;
  };
  return waiter.Wait([&](const std::vector<LockHolder>& /*ahead*/, Obstacles& obstacles) {
    return Search(waiter.taker().stamp, is_free, obstacles);
  });
}

Result<Holding> SlotLock::Acquire(const WaitTerms& terms) {
  Waiter waiter({stem_}, slots_, 1, terms);
  (void)Session()->Start();  // Now, and not once the wait is over.
  Holding holding;
  SHMWARDEN_TRY(waiter.Wait([&](const std::vector<LockHolder>& ahead, Obstacles& obstacles) {
    const auto take = [&](int slot, const std::optional<LockHolder>& dead) -> Result<bool> {
      if (LeaveToAnother(ahead, stem_, slot, dead, obstacles)) return false;
      Result<HeldSlot> held = HeldSlot::Take(SlotPath(slot), slot, dead, waiter.taker());
      if (held.Is(EEXIST)) return false;
      SHMWARDEN_TRY(held);
      holding.slots.push_back(std::move(*held));
      return true;
    };
    return Search(waiter.taker().stamp, take, obstacles);
  }));
  holding.notifier = waiter.TakeNotifier();
  return holding;
}

}  // namespace shmwarden
