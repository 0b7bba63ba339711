#include "libclient/locks/pick.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_lock.h"
#include "common/sys/settings.h"
#include "libclient/link/session.h"
#include "libclient/locks/nesting.h"

namespace shmwarden {
namespace {

// A process that was stopped while it picked must not hold up all others. With a limit the patience
// is short, since a ticket must not lapse meanwhile, and the files alone keep to that limit.
constexpr Duration kTurnPatience = 1s;
constexpr Duration kTurnPatienceWithLimit = 100ms;

std::string DefaultPrefix() {
  if (!settings::kDir.IsSet()) return "/tmp/shmwarden-pick-";
  // Users who name the same directory share the count, even if their state has to go elsewhere.
  const StatePlace place = StatePlace::OfThisProcess();
  const bool is_shared = access(place.usual_root().c_str(), R_OK | W_OK | X_OK) == 0;
  return (is_shared ? place.usual_root() : place.FindRoot()) + "/pick-";
}

std::string AsFileName(std::string_view choice) {
  std::string name;
  for (const char letter : choice) {
    name += letter == '/' ? "%2F" : letter == '%' ? "%25" : std::string(1, letter);
  }
  return name;
}

Status CheckRequest(const PickRequest& request) {
  if (request.choices.empty()) return Error{kBadRequest, "there are no choices to pick from"};
  if (std::ranges::count(request.choices, "") > 0) return Error{kBadRequest, "a choice is empty"};
  if (request.most_users < 0 || request.most_users > kMostSlots) {
    return Error{kBadRequest, Concat("a choice can be limited to between 1 and ", kMostSlots,
                                     " users, not ", request.most_users)};
  }
  const size_t different = std::set(request.choices.begin(), request.choices.end()).size();
  if (request.count >= 1 && static_cast<size_t>(request.count) <= different) return {};
  return Error{kBadRequest, Concat("cannot pick ", request.count, " of ", different,
                                   different == 1 ? " choice" : " choices")};
}

// One choice, as one look has found it.
struct Usage {
  size_t choice = 0;
  size_t users = 0;
  std::vector<LockHolder> holders = {};  // Also the dead, if nobody can take their place.
  int free_slot = 0;
  std::optional<LockHolder> dead = {};  // Whose file is still in that slot.
};

class Picker {
 public:
  Picker(const PickRequest& request, const std::vector<std::string>& stems, Taker& taker)
      : request_(request), stems_(stems), taker_(taker) {}

  // Says whether it has picked. The turn is a lock on the directory, which makes one step of
  // counting and taking. Without it, the spread is less even.
  Result<bool> TryInTurn(const std::vector<LockHolder>& ahead, Obstacles& obstacles,
                         Picked& picked) {
    const std::string path = ParentOf(stems_.front());
    const Fd directory = Open(path, O_RDONLY | O_DIRECTORY);
    if (!directory) return SystemError("cannot open the directory " + Quoted(path));
    const Duration patience = request_.most_users > 0 ? kTurnPatienceWithLimit : kTurnPatience;
    // To wait anew at each try for one who stays stopped would slow the whole queue to a crawl.
    is_turn_stuck_ = LockFile(directory.get(), LockMode::kExclusive,
                              is_turn_stuck_ ? 0s : patience) == LockOutcome::kBusy;
    Result<bool> has_picked = Try(ahead, obstacles, picked);
    UnlockFile(directory.get());
    return has_picked;
  }

 private:
  Result<bool> Try(const std::vector<LockHolder>& ahead, Obstacles& obstacles, Picked& picked) {
    while (true) {
      obstacles = {};
      std::vector<Usage> usages = CountAllUses();
      if (HasTrackerFreedAny(usages)) continue;
      const std::vector<Usage> best = Choose(std::move(usages), ahead, obstacles);
      if (best.empty()) return false;
      const Status taken = TakeAll(best, picked);
      if (!taken.Is(EEXIST)) return taken.ok() ? Result<bool>(true) : taken.error();
    }
  }

  // It removes the files of the dead on the way, where it may.
  Usage CountUses(size_t choice, const std::vector<std::string>& leaves) const {
    Usage usage{choice};
    for (const int slot : SlotsAmong(leaves, stems_[choice])) {
      std::optional<LockHolder> holder = ReadHolder(Concat(stems_[choice], slot), taker_.stamp);
      const bool is_dead = holder && holder->state == LockHolder::kDead;
      const Breaking outcome = is_dead ? TryToBreak(*holder) : Breaking::kFailed;
      if (!holder || outcome == Breaking::kGone) continue;
      if (outcome == Breaking::kProtected) {
        if (slot == usage.free_slot) usage.dead = std::move(holder);
        continue;
      }
      if (slot == usage.free_slot) ++usage.free_slot;
      usage.users += is_dead ? 0 : 1;
      usage.holders.push_back(std::move(*holder));
    }
    return usage;
  }

  std::vector<Usage> CountAllUses() const {
    const std::vector<std::string> leaves = List(ParentOf(stems_.front()));
    std::vector<Usage> usages;
    std::set<std::string_view> seen;
    for (size_t choice = 0; choice < stems_.size(); ++choice) {
      if (seen.insert(stems_[choice]).second) usages.push_back(CountUses(choice, leaves));
    }
    return usages;
  }

  // It asks only once, and only if a holder can make us wait.
  bool HasTrackerFreedAny(const std::vector<Usage>& usages) {
    if (request_.most_users == 0 || std::exchange(has_asked_tracker_, true)) return false;
    bool has_freed = false;
    for (const Usage& usage : usages) has_freed |= AskTrackerAbout(usage.holders);
    return has_freed;
  }

  // One who waits for several choices may be waiting for the one that we, or a parent, have. To
  // stand behind it, or behind those whom it holds up, would then be a deadlock.
  bool MustGoFirst(const std::vector<LockHolder>& ahead) const {
    return std::ranges::any_of(ahead, [&](const LockHolder& waiter) {
      return waiter.stamp->wish.count > 1 && HoldsAnyOf(waiter.stamp->wish);
    });
  }

  bool HoldsAnyOf(const Wish& wish) const {
    const std::string directory = ParentOf(stems_.front());
    return std::ranges::any_of(List(directory), [&](const std::string& leaf) {
      const std::string stem = leaf.substr(0, leaf.rfind('.') + 1);
      if (std::ranges::count(wish.locks, LockKey(stem)) == 0) return false;
      const auto holder = ReadHolder(PathIn(directory, leaf), taker_.stamp);
      return holder && (IsAbove(*holder) ||
                        (holder->is_in_sight && holder->stamp->process == taker_.stamp.process));
    });
  }

  // Empty if too few have room.
  std::vector<Usage> Choose(std::vector<Usage> usages, const std::vector<LockHolder>& ahead,
                            Obstacles& obstacles) const {
    const bool goes_first = MustGoFirst(ahead);
    std::erase_if(usages, [&](const Usage& usage) {
      const int limit = request_.most_users;
      if (limit == 0) return false;
      if (std::cmp_less(usage.users, limit) && usage.free_slot < limit) {
        // A waiter needs both a slot and a number of users that are below its own limit.
        const int rank = std::max(usage.free_slot, static_cast<int>(usage.users));
        return !goes_first &&
               LeaveToAnother(ahead, stems_[usage.choice], rank, usage.dead, obstacles);
      }
      obstacles.holders.insert(obstacles.holders.end(), usage.holders.begin(), usage.holders.end());
      return true;
    });
    const auto count = static_cast<size_t>(request_.count);
    if (usages.size() < count) return {};
    std::ranges::sort(usages, {},
                      [](const Usage& one) { return std::pair(one.users, one.choice); });
    usages.resize(count);
    std::ranges::sort(usages, {}, &Usage::choice);
    return usages;
  }

  Status TakeAll(const std::vector<Usage>& usages, Picked& picked) const {
    for (const Usage& usage : usages) {
      const std::string path = Concat(stems_[usage.choice], usage.free_slot);
      Result<HeldSlot> slot = HeldSlot::Take(path, usage.free_slot, usage.dead, taker_);
      if (!slot.ok()) {
        (void)picked.holding.Release();
        picked.choices.clear();
        return slot.error();
      }
      picked.holding.slots.push_back(std::move(*slot));
      picked.choices.push_back(usage.choice);
    }
    return {};
  }

  const PickRequest& request_;
  const std::vector<std::string>& stems_;
  Taker& taker_;
  bool has_asked_tracker_ = false;
  bool is_turn_stuck_ = false;
};

}  // namespace

Result<Picked> PickLeastUsed(const PickRequest& request, const WaitTerms& terms) {
  SHMWARDEN_TRY(CheckRequest(request));
  (void)Session()->Start();
  const std::string prefix = request.prefix.empty() ? DefaultPrefix() : request.prefix;
  std::vector<std::string> stems;
  for (const std::string& choice : request.choices) {
    Result<std::string> first = ResolveName(Kind::kFile, Concat(prefix, AsFileName(choice), ".0"));
    SHMWARDEN_TRY(first);
    stems.push_back(first->substr(0, first->size() - 1));
  }

  Waiter waiter(stems, request.most_users,
                request.most_users > 0 ? request.count : Waiter::kOutsideQueue, terms);
  Picker picker(request, stems, waiter.taker());
  Picked picked;
  SHMWARDEN_TRY(waiter.Wait([&](const std::vector<LockHolder>& ahead, Obstacles& obstacles) {
    return picker.TryInTurn(ahead, obstacles, picked);
  }));
  picked.holding.notifier = waiter.TakeNotifier();
  return picked;
}

}  // namespace shmwarden
