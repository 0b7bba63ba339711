#include "tracker/intake/arrivals.h"

#include <dirent.h>

#include <memory>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_facts.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

constexpr int kRestForEachListing = 20;
// A listing that is this quick need not be rationed.
constexpr Duration kQuickListing = 1ms;

std::string InsideShm() { return Concat(kShmDirectory, "/."); }

}  // namespace

bool Arrivals::TakeListing() {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(InsideShm().c_str()), closedir);
  // Elsewhere a listing can give a file another number than stat does, and it would pass for new.
  if (!stream || FileSystemOf(dirfd(stream.get())) != FileSystem::kMemory) return false;
  std::unordered_map<uint64_t, uint64_t> listed;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const auto known = first_listed_.find(entry->d_ino);
    listed[entry->d_ino] = known != first_listed_.end() ? known->second : listings_ + 1;
  }
  if (errno != 0) return false;
  first_listed_ = std::move(listed);
  ++listings_;
  return true;
}

std::optional<Arrivals::Mark> Arrivals::MarkNow() {
  const SystemTime now = BirthClockNow();
  const auto shm = StatAt(AT_FDCWD, InsideShm().c_str());
  if (!shm || BirthOf(*shm) != SystemTime()) return Mark{0, now};
  const SteadyTime began = SteadyNow();
  if (began < next_listing_) return std::nullopt;
  device_ = InodeOf(*shm).first;
  const bool is_listed = TakeListing();
  if (const Duration took = SteadyNow() - began; took > kQuickListing)
    next_listing_ = began + kRestForEachListing * took;
  return Mark{is_listed ? listings_ : 0, now};
}

bool Arrivals::HasComeSince(const Mark& mark, const std::string& path) const {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (mark.listing == 0 || !facts || InodeOf(*facts).first != device_ ||
      !IsSameInode(StatAt(AT_FDCWD, InsideShm().c_str()),
                   StatAt(AT_FDCWD, (ParentOf(path) + "/.").c_str()))) {
    return false;
  }
  const auto known = first_listed_.find(facts->stx_ino);
  return known == first_listed_.end() || known->second > mark.listing;
}

}  // namespace shmwarden
