#include "tracker/machine/listing.h"

#include <sys/statvfs.h>

#include <map>

#include "common/base/places.h"
#include "common/sys/file_facts.h"
#include "common/sys/tree.h"

namespace shmwarden {
namespace {

constexpr size_t kFilesBetweenReports = 1024;

class Lister {
 public:
  Lister(Listing& listing, const std::function<void(size_t)>& progress)
      : listing_(listing), progress_(progress) {}

  void AddTopLevel(int directory, std::string leaf) {
    const auto facts = PeekAt(directory, leaf.c_str());
    if (!facts && errno == ENOENT) return;
    if (!facts || InodeOf(*facts).first != listing_.device) return listing_.closed.push_back(leaf);
    const size_t top = listing_.entries.size();
    listing_.entries.push_back({std::move(leaf), facts->stx_uid, facts->stx_mode});
    Count(top, *facts);
    if (S_ISDIR(facts->stx_mode)) AddContents(directory, top);
  }

 private:
  void AddContents(int directory, size_t top) {
    const Listing::Entry own = listing_.entries[top];
    std::map<uint32_t, size_t> entry_of_user{{own.uid, top}};
    const auto add = [&](int, const std::string&, const struct statx& facts) {
      const auto [entry, is_new] =
          entry_of_user.try_emplace(facts.stx_uid, listing_.entries.size());
      if (is_new) listing_.entries.push_back({own.leaf, facts.stx_uid, own.mode, true});
      Count(entry->second, facts);
      return true;
    };
    if (!WalkTree(directory, own.leaf, false, add)) listing_.closed.push_back(own.leaf);
  }

  void Count(size_t index, const struct statx& facts) {
    Listing::Entry& entry = listing_.entries[index];
    entry.changed = std::max(entry.changed, ToSystemTime(facts.stx_mtime));
    // tar and `cp -p` give a new file an old time of change.
    if (S_ISREG(facts.stx_mode))
      entry.changed = std::max(entry.changed, ToSystemTime(facts.stx_atime));
    if (++files_ % kFilesBetweenReports == 0 && progress_) progress_(files_);
    if (!listing_.entry_of_inode.try_emplace(facts.stx_ino, index).second) {
      listing_.further_names.emplace_back(facts.stx_ino, index);
      return;
    }
    entry.bytes += S_ISREG(facts.stx_mode) ? facts.stx_size : 0;
    entry.allocated += facts.stx_blocks * 512;
  }

  Listing& listing_;
  const std::function<void(size_t)>& progress_;
  size_t files_ = 0;
};

}  // namespace

FreeSpace FreeSpaceIn(const Fd& directory) {
  struct statvfs facts {};
  fstatvfs(directory.get(), &facts);
  return {facts.f_blocks * facts.f_frsize, facts.f_bfree * facts.f_frsize, facts.f_ffree};
}

FreeSpace FreeSpaceInShm() { return FreeSpaceIn(OpenShm()); }

Fd OpenShm() { return Open(std::string(kShmDirectory), O_PATH | O_DIRECTORY); }

Listing ListVolume(const Fd& directory, const std::function<void(size_t)>& progress) {
  Listing listing;
  const auto facts = directory ? PeekAt(directory.get(), "") : std::nullopt;
  if (!facts) return listing;
  listing.device = InodeOf(*facts).first;
  std::vector<std::string> leaves = ListAt(directory.get(), ".");
  listing.entries.reserve(leaves.size());
  listing.entry_of_inode.reserve(leaves.size());
  Lister lister(listing, progress);
  for (std::string& leaf : leaves) lister.AddTopLevel(directory.get(), std::move(leaf));
  listing.space = FreeSpaceIn(directory);
  return listing;
}

bool IsNamedAsState(std::string_view leaf) { return leaf.starts_with(".shmwarden-"); }

}  // namespace shmwarden
