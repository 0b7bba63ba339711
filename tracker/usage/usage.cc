#include "tracker/usage/usage.h"

namespace shmwarden {

void Total::Add(const Item& item) {
  ++objects;
  bytes += item.bytes;
  allocated += item.allocated;
  is_estimate |= item.is_estimate;
}

Total Volume::TotalOf(std::optional<Account> account) const {
  Total total;
  for (const Item& item : items) {
    if (!account || item.account == account) total.Add(item);
  }
  return total;
}

const JobView* Usage::FindJob(uint32_t uid, JobId id) const {
  const auto found = jobs.find({uid, id});
  return found != jobs.end() ? found->second : nullptr;
}

const JobView* Usage::JobOf(const Item& item) const {
  if (item.account == Account::kTracked) return FindJob(item.uid, item.record->job);
  if (item.account != Account::kUnlinked) return nullptr;
  return FindJob(item.holders[0]->process.uid, item.holders[0]->job);
}

Party PartyOf(const Item& item) {
  if (item.record != nullptr && !item.record->is_kept_by_command()) {
    const ProcessView& owner = item.record->owner;
    const bool adds_to_it = item.maker != nullptr && !owner.placement.known();
    return {owner.pid, owner.command, adds_to_it ? item.maker->placement : owner.placement,
            item.maker != nullptr ? std::string_view(item.maker->unit) : ""};
  }
  if (item.maker != nullptr)
    return {item.maker->key.pid, item.maker->command, item.maker->placement, item.maker->unit};
  if (item.holders.empty()) return {};
  const ProcessFacts& holder = item.holders[0]->process;
  return {holder.key.pid, holder.command, holder.placement, holder.unit};
}

}  // namespace shmwarden
