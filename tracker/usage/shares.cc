#include "tracker/usage/shares.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

// Fewer are easier to read by their own names.
constexpr size_t kFewestForAPattern = 4;
constexpr size_t kFewestForAWidePattern = 10;

// Who keeps an unlinked file alive matters more than who made it.
uint32_t UserOf(const Item& item) {
  return item.account == Account::kUnlinked ? item.holders[0]->process.uid : item.uid;
}

std::string JobLabelOf(const Usage& usage, const Item& item) {
  const Party party = PartyOf(item);
  if (party.placement.slurm_job != 0) return fmt::format("Slurm {}", party.placement.slurm_job);
  if (item.record != nullptr) return JobText(item.record->job);
  if (const JobView* job = usage.JobOf(item)) return JobText(job->id);
  if (!party.unit.empty()) return std::string(party.unit);
  return item.holders.empty() ? std::string(kUnknownShare) : fmt::format("process {}", party.pid);
}

std::string KeyFor(const Usage& usage, const Item& item, Grouping grouping) {
  if (item.account == Account::kState && grouping != Grouping::kUser) return "tracker state";
  switch (grouping) {
    case Grouping::kTrackersJob:
      return JobText(item.record != nullptr ? item.record->job : 0);
    case Grouping::kCommand:
      return std::string(MainCommandOf(usage, item));
    case Grouping::kJob:
      return JobLabelOf(usage, item);
    case Grouping::kUser:
      return "";
    case Grouping::kName:
      return PatternOf(item.name);
    case Grouping::kProcess:
      break;
  }
  const int32_t pid = PartyOf(item).pid;
  if (pid == 0) return std::string(kUnknownShare);
  return fmt::format("{}{}", pid,
                     item.account == Account::kInOtherContainer ? " in a container" : "");
}

// One user's items with one key. Unlinked files are kept apart only by name.
struct Group {
  uint32_t uid = 0;
  bool is_unlinked = false;
  std::string key;

  bool operator==(const Group&) const = default;
};
struct HashOfGroup {
  size_t operator()(const Group& group) const {
    return std::hash<std::string>()(group.key) + group.uid;
  }
};
using Groups = std::unordered_map<Group, std::vector<const Item*>, HashOfGroup>;

Share ShareOf(const Group& group, std::span<const Item* const> items) {
  Share share;
  share.label = group.key;
  share.uid = group.uid;
  for (const Item* item : items) share.Add(*item);
  return share;
}

// "torch_*_*" says no more than "torch_*".
std::string WithStarsJoined(std::string pattern) {
  for (size_t at = 0; at + 2 < pattern.size();) {
    const bool joins = pattern[at] == '*' && pattern[at + 2] == '*' &&
                       (at == 0 || pattern[at - 1] != '\\') &&
                       std::string_view("_-.:@ ").find(pattern[at + 1]) != std::string_view::npos;
    joins ? (void)pattern.erase(at, 2) : (void)++at;
  }
  return pattern;
}

// A pattern that few names have gives way to a wider one that many have, or else to those names.
std::vector<Share> SharesByName(const Groups& narrow) {
  Groups common;
  Groups wide;
  for (const auto& [group, items] : narrow) {
    if (items.size() >= kFewestForAPattern || items[0]->account == Account::kState) {
      std::ranges::copy(
          items,
          std::back_inserter(common[{group.uid, group.is_unlinked, WithStarsJoined(group.key)}]));
      continue;
    }
    for (const Item* item : items)
      wide[{group.uid, group.is_unlinked, WidePatternOf(item->name)}].push_back(item);
  }
  std::vector<Share> shares;
  for (const auto& [group, items] : wide) {
    // Python's "psm_" and eight hexadecimal digits has no digit now and then.
    if (items.size() >= kFewestForAWidePattern || common.contains(group)) {
      std::ranges::copy(items, std::back_inserter(common[group]));
      continue;
    }
    for (const Item* const& item : items)
      shares.push_back(ShareOf({group.uid, false, item->name}, {&item, 1}));
  }
  for (const auto& [group, items] : common)
    shares.emplace_back(ShareOf(group, items)).is_pattern = true;
  return shares;
}

}  // namespace

void Share::Add(const Item& item) {
  Total::Add(item);
  changed = std::max(changed, item.changed);
  if (largest == nullptr ||
      std::tie(item.allocated, item.bytes) > std::tie(largest->allocated, largest->bytes))
    largest = &item;
}

ItemFilter OnAccount(Account account) {
  return [account](const Item& item) { return item.account == account; };
}

std::vector<Share> AddUp(const Usage& usage, const Volume& volume, Grouping grouping,
                         const ItemFilter& is_wanted) {
  Groups groups;
  for (const Item& item : volume.items) {
    if (is_wanted && !is_wanted(item)) continue;
    const bool is_apart = grouping == Grouping::kName && item.account == Account::kUnlinked;
    groups[{UserOf(item), is_apart, KeyFor(usage, item, grouping)}].push_back(&item);
  }
  std::vector<Share> shares;
  if (grouping == Grouping::kName) {
    shares = SharesByName(groups);
  } else {
    for (const auto& [group, items] : groups) shares.push_back(ShareOf(group, items));
  }
  std::ranges::sort(shares, [](const Share& one, const Share& other) {
    return std::tie(other.allocated, other.bytes, one.label, one.uid) <
           std::tie(one.allocated, one.bytes, other.label, other.uid);
  });
  return shares;
}

std::string_view LabelOf(const Item& item) {
  return LabelOf(item.is_directory ? Kind::kDir : Kind::kFile, PathInShm(item.name));
}

std::string_view MainCommandOf(const Usage& usage, const Item& item) {
  const JobView* job = usage.JobOf(item);
  return job != nullptr && !job->command.empty() ? job->command : PartyOf(item).command;
}

}  // namespace shmwarden
