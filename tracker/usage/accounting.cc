#include "tracker/usage/accounting.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/places.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

// Anyone can give a file such a name. What is far larger than real state is not hidden by it.
constexpr uint64_t kShmBytesForEachOfState = 8;
constexpr uint64_t kMostStateBytes = uint64_t{256} << 20;

// What has not been found anywhere else is likeliest to be in the mappings that could not be
// measured, since a page that a process has never touched does not count as its own.
void EstimateMappedSizes(Volume& volume) {
  uint64_t untouched = 0;
  for (const Item& item : volume.items)
    untouched += item.is_estimate ? item.bytes - item.allocated : 0;
  if (untouched == 0) return;
  const double share =
      std::min(1.0, static_cast<double>(volume.unseen) / static_cast<double>(untouched));
  for (Item& item : volume.items) {
    if (!item.is_estimate) continue;
    const auto more =
        std::min(volume.unseen,
                 static_cast<uint64_t>(share * static_cast<double>(item.bytes - item.allocated)));
    item.allocated += more;
    volume.unseen -= more;
  }
}

class ShmAccountant {
 public:
  explicit ShmAccountant(Usage& usage) : usage_(usage), items_(usage.shm.items) {
    first_of_leaf_.reserve(items_.size());
    for (size_t index = 0; index < items_.size(); ++index) {
      if (items_[index].account != Account::kUnlinked)
        first_of_leaf_.try_emplace(items_[index].name, index);
    }
  }

  void AddMakers(const NodeAnswer& node) {
    for (const MakerView& view : node.makers) {
      for (const std::string& name : view.names) {
        Item* item = Find(name, view.maker.uid);
        if (item == nullptr) continue;
        item->maker = &view.maker;
        item->job_goes_on = view.job_goes_on;
      }
    }
  }

  void AddRecords(uint32_t uid, const std::vector<ResourceView>& rows, Account account) {
    for (const ResourceView& row : rows) {
      if (row.owner.pid != 0)
        ForEachName(row, [&](const std::string& name) { AddRecord(uid, row, name, account); });
    }
  }

  // What is tracked inside an untracked directory is taken out of that directory's item.
  void Finish() {
    std::vector<Item> parts;
    for (auto& [outer, inner] : nested_) {
      if (outer->account != Account::kUntracked) continue;
      outer->bytes -= inner.bytes = std::min(inner.bytes, outer->bytes);
      outer->allocated -= inner.allocated = std::min(inner.allocated, outer->allocated);
      parts.push_back(std::move(inner));
    }
    std::ranges::move(parts, std::back_inserter(items_));
  }

 private:
  Item* Find(const std::string& leaf, uint32_t uid) {
    const auto first = first_of_leaf_.find(leaf);
    for (size_t index = first != first_of_leaf_.end() ? first->second : items_.size();
         index < items_.size() && items_[index].name == leaf; ++index) {
      if (items_[index].uid == uid && items_[index].account != Account::kUnlinked)
        return &items_[index];
    }
    return nullptr;
  }

  void AddRecord(uint32_t uid, const ResourceView& row, const std::string& name, Account account) {
    const std::string leaf = TopLeafOf(row.kind, name);
    Item reported{.account = account,
                  .is_directory = row.kind == Kind::kDir,
                  .uid = uid,
                  .bytes = row.bytes,
                  .allocated = row.allocated,
                  .changed = row.registered,
                  .record = &row};
    if (leaf.empty()) return account == Account::kTracked ? usage_.elsewhere.Add(reported) : void();
    Item* item = Find(leaf, uid);
    if (item == nullptr || item->account != Account::kUntracked) return;
    if (IsNamedByPath(row.kind))
      reported.name = PathOrName(row.kind, name).substr(kShmDirectory.size() + 1);
    if (reported.name.size() > leaf.size())
      return (void)nested_.emplace_back(item, std::move(reported));
    item->account = account;
    item->record = &row;
  }

  Usage& usage_;
  std::vector<Item>& items_;
  std::unordered_map<std::string_view, size_t> first_of_leaf_;
  std::vector<std::pair<Item*, Item>> nested_;
};

void MarkState(Volume& shm, const std::string& own_state) {
  const uint64_t most = std::min(shm.space->size / kShmBytesForEachOfState, kMostStateBytes);
  for (Item& item : shm.items) {
    const bool looks_so = item.account == Account::kUntracked &&
                          (IsNamedAsState(item.name) || item.name == own_state) &&
                          (item.is_directory || item.allocated == 0);
    if (looks_so && item.allocated <= std::max(most, uint64_t{1} << 20))
      item.account = Account::kState;
  }
}

}  // namespace

void SetHolders(Usage& usage, std::vector<Holder> holders) {
  usage.closed_processes =
      std::erase_if(holders, [](const Holder& holder) { return holder.is_closed; });
  std::ranges::sort(holders, {}, [](const Holder& holder) {
    return std::pair(holder.process.key.start, holder.process.key.pid);
  });
  usage.holders = std::move(holders);
}

std::vector<Item> UnlinkedItems(const std::vector<Holder>& holders,
                                const std::function<bool(const HeldFile&)>& is_wanted) {
  std::map<Inode, Item> by_inode;
  for (const Holder& holder : holders) {
    for (const HeldFile& file : holder.files) {
      if (!file.lost_path.starts_with('/') || !is_wanted(file)) continue;
      const auto [found, is_new] =
          by_inode.try_emplace(file.inode, Item{.account = Account::kUnlinked,
                                                .is_estimate = true,
                                                .uid = file.uid,
                                                .name = LeafOf(file.lost_path)});
      Item& item = found->second;
      item.holders.push_back(&holder);
      if (!item.is_estimate) continue;
      item.bytes = file.is_measured ? file.bytes : std::max(item.bytes, file.bytes);
      item.allocated = file.is_measured ? file.allocated : std::max(item.allocated, file.allocated);
      item.changed = file.changed;
      item.is_estimate = !file.is_measured;
    }
  }
  std::vector<Item> items;
  for (auto& [inode, item] : by_inode) items.push_back(std::move(item));
  return items;
}

Volume AccountFor(Listing listing, const std::vector<Holder>& holders) {
  Volume volume{.space = listing.space, .closed_entries = listing.closed.size()};
  volume.items.reserve(listing.entries.size());
  for (Listing::Entry& entry : listing.entries) {
    volume.items.push_back({.is_directory = S_ISDIR(entry.mode),
                            .uid = entry.uid,
                            .name = std::move(entry.leaf),
                            .bytes = entry.bytes,
                            .allocated = entry.allocated,
                            .changed = entry.changed});
  }
  for (const Holder& holder : holders) {
    for (const HeldFile& file : holder.files) {
      const auto named = listing.entry_of_inode.find(file.inode.second);
      if (file.inode.first != listing.device || named == listing.entry_of_inode.end()) continue;
      std::vector<const Holder*>& its = volume.items[named->second].holders;
      if (its.empty() || its.back() != &holder) its.push_back(&holder);
    }
  }
  // A semaphore is made under a temporary name, which its mapping goes on showing.
  const auto has_no_name = [&](const HeldFile& file) {
    return file.inode.first == listing.device &&
           !listing.entry_of_inode.contains(file.inode.second);
  };
  std::ranges::move(UnlinkedItems(holders, has_no_name), std::back_inserter(volume.items));
  volume.unseen = listing.space.used() - std::min(volume.TotalOf().allocated, listing.space.used());
  EstimateMappedSizes(volume);
  return volume;
}

void AccountForShm(Usage& usage, Listing listing, const std::string& own_state) {
  usage.shm = AccountFor(std::move(listing), usage.holders);
  usage.shm.type = "shm";
  usage.shm.title = kShmDirectory;
  ShmAccountant accountant(usage);
  if (usage.node) accountant.AddMakers(*usage.node);
  for (const UserRecords& user : usage.users) {
    accountant.AddRecords(user.uid, user.resources, Account::kTracked);
    accountant.AddRecords(user.uid, user.in_containers, Account::kInOtherContainer);
    for (const JobView& job : user.jobs) usage.jobs[{user.uid, job.id}] = &job;
  }
  accountant.Finish();
  MarkState(usage.shm, own_state);
}

}  // namespace shmwarden
