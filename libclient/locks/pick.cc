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

namespace shmwarden {
namespace {

// A process that was stopped while it picked must not hold up all others.
constexpr Duration kTurnPatience = 1s;

struct Usage {
  size_t holders = 0;
  int free_slot = 0;
};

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

// `stem` is a slot's path without its number.
Usage CountUses(const std::string& stem, const std::vector<std::string>& leaves) {
  const std::string start = LeafOf(stem);
  Usage usage;
  std::set<int> taken;
  for (const std::string& leaf : leaves) {
    const auto slot =
        leaf.starts_with(start) ? ParseNumber<int>(leaf.substr(start.size())) : std::nullopt;
    const auto holder = slot ? ReadHolder(Concat(stem, *slot)) : std::nullopt;
    if (!holder || (holder->state == LockHolder::kDead && Break(*holder))) continue;
    taken.insert(*slot);
    usage.holders += holder->state == LockHolder::kDead ? 0 : 1;
  }
  while (taken.contains(usage.free_slot)) ++usage.free_slot;
  return usage;
}

Result<Picked> TakeLeastUsed(const std::vector<std::string>& stems) {
  while (true) {
    const std::vector<std::string> leaves = List(ParentOf(stems.front()));
    std::vector<Usage> usages;
    usages.reserve(stems.size());
    for (const std::string& stem : stems) usages.push_back(CountUses(stem, leaves));
    const auto least = std::ranges::min_element(usages, {}, &Usage::holders);
    const auto choice = static_cast<size_t>(least - usages.begin());
    Result<HeldSlot> slot =
        HeldSlot::Take(Concat(stems[choice], least->free_slot), least->free_slot);
    if (slot.ok()) return Picked{choice, std::move(*slot)};
    if (!slot.Is(EEXIST)) return slot.error();
  }
}

}  // namespace

Result<Picked> PickLeastUsed(const std::vector<std::string>& choices, std::string prefix) {
  if (choices.empty()) return Error{kBadRequest, "there are no choices to pick from"};
  (void)Session()->Start();
  if (prefix.empty()) prefix = DefaultPrefix();
  std::vector<std::string> stems;
  for (const std::string& choice : choices) {
    if (choice.empty()) return Error{kBadRequest, "a choice is empty"};
    Result<std::string> first = ResolveName(Kind::kFile, Concat(prefix, AsFileName(choice), ".0"));
    SHMWARDEN_TRY(first);
    stems.push_back(first->substr(0, first->size() - 1));
  }

  // Counting and taking are one step, under a lock that dies with its holder.
  const std::string what = "cannot open the directory " + Quoted(ParentOf(stems.front()));
  const Fd directory = Open(ParentOf(stems.front()), O_RDONLY | O_DIRECTORY);
  if (!directory) return SystemError(what);
  LockFile(directory.get(), LockMode::kExclusive, kTurnPatience);
  Result<Picked> picked = TakeLeastUsed(stems);
  UnlockFile(directory.get());
  return picked;
}

}  // namespace shmwarden
