#include "tracker/node/job_cgroups.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/file_facts.h"
#include "libclient/link/own_processes.h"
#include "tracker/machine/guarded_thread.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {
namespace {

constexpr Duration kEmptyForAnEnd = 200ms;
// A user can be given the right to make cgroups, and each of ours takes a descriptor.
constexpr size_t kMostJobCgroups = 4096;
constexpr ptrdiff_t kMostJobCgroupsOfAUser = 512;
constexpr size_t kBytesOfSomePids = 256;
constexpr int kMostChildCgroups = 1000;
constexpr int kDeepestChildCgroup = 16;

bool SaysRemoved(int failure) { return failure == ENOENT || failure == ENODEV; }

std::optional<std::string> ReadCgroupFile(const Fd& directory, const char* leaf, size_t bytes) {
  const Fd file = OpenAt(directory.get(), leaf, O_RDONLY);
  return file ? ReadAll(file.get(), bytes) : std::nullopt;
}

// The last line may have been cut.
std::vector<int32_t> PidsIn(std::string_view text) {
  std::vector<int32_t> pids;
  for (const std::string_view line : Split(text, '\n'))
    pids.push_back(ParseNumber<int32_t>(line).value_or(0));
  pids.pop_back();
  return pids;
}

bool IsMountOf(const MountEntry& mount, const std::string& hierarchy) {
  if (hierarchy.empty()) return mount.type == "cgroup2";
  return mount.type == "cgroup" &&
         std::ranges::count(Split(mount.options, ','), Split(hierarchy, ',')[0]) > 0;
}

}  // namespace

std::shared_ptr<const Fd> JobCgroup::directory() const {
  const std::lock_guard lock(mutex_);
  return directory_;
}

bool JobCgroup::HasChild(const char* name) const {
  return StatAt(directory()->get(), name).has_value();
}

std::vector<int32_t> JobCgroup::SomeMembersOf(const std::string& path) const {
  if (!IsAtOrAbove(place_.path, path)) return {};
  const std::string leaf = Concat('.', path.substr(place_.path.size()), "/cgroup.procs");
  return PidsIn(ReadCgroupFile(*directory(), leaf.c_str(), kBytesOfSomePids).value_or(""));
}

// `shmwarden keep` in a job can start the user's tracker there, and that can stay for days.
bool JobCgroup::IsTracker(int32_t pid) {
  const std::string process = Concat("/proc/", pid);
  if (has_hung_ || ProgramIn(process) != "shmwarden") return false;
  const std::optional<bool> is_one = Guarded([process] { return IsDetachedTracker(process); });
  has_hung_ = !is_one;
  return is_one.value_or(false);
}

bool JobCgroup::HasNoWorkBelow(const Fd& directory, int depth, int& budget) {
  const std::optional<std::string> members =
      ReadCgroupFile(directory, "cgroup.procs", kBytesOfSomePids);
  if (!members) return SaysRemoved(errno);
  if (members->size() == kBytesOfSomePids || depth > kDeepestChildCgroup || --budget < 0)
    return false;
  if (!std::ranges::all_of(PidsIn(*members),
                           [&](int32_t pid) { return --budget >= 0 && IsTracker(pid); }))
    return false;
  return std::ranges::all_of(ListAt(directory.get(), "."), [&](const std::string& leaf) {
    const Fd child = OpenAt(directory.get(), leaf, O_PATH | O_DIRECTORY);
    return child ? HasNoWorkBelow(child, depth + 1, budget)
                 : errno == ENOTDIR || SaysRemoved(errno);
  });
}

bool JobCgroup::IsEmpty() {
  const std::shared_ptr<const Fd> own = directory();
  if (!*own) return true;
  // Only version 2 adds up its children.
  const std::string events = ReadCgroupFile(*own, "cgroup.events", kBytesOfSomePids).value_or("");
  int budget = kMostChildCgroups;
  return events.find("populated 0") != std::string::npos || HasNoWorkBelow(*own, 0, budget);
}

bool JobCgroup::Retire() {
  if (!HasEnded(kNever) || HasChild("cgroup.procs")) return false;
  const std::lock_guard lock(mutex_);
  directory_ = std::make_shared<const Fd>();
  return true;
}

void JobCgroup::Look() {
  const bool is_empty = IsEmpty();
  looked_at_ = SteadyNow();
  empty_since_ = is_empty ? std::min(empty_since_, looked_at_) : kNever;
}

bool JobCgroup::HasEnded(SteadyTime events_seen_until) const {
  return empty_since_ < events_seen_until && looked_at_ - empty_since_ >= kEmptyForAnEnd;
}

// People also write the path that they see in the file system.
JobCgroups::JobCgroups(std::vector<std::string> globs) : globs_(std::move(globs)) {
  for (std::string& glob : globs_) {
    while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
    const auto mount = std::ranges::find_if(mounts_, [&](const MountEntry& one) {
      return one.type.starts_with("cgroup") && glob.starts_with(one.point + "/");
    });
    if (mount != mounts_.end()) glob = TidyPath(mount->root + glob.substr(mount->point.size()));
  }
}

std::optional<std::string> JobCgroups::MatchAbove(const std::string& path) const {
  std::optional<std::string> topmost;
  for (const std::string& glob : globs_) {
    const std::optional<std::string> match = TopmostMatch(glob, path);
    if (match && (!topmost || match->size() < topmost->size())) topmost = match;
  }
  return topmost;
}

std::string JobCgroups::DirectoryOf(const CgroupPath& place) {
  const std::lock_guard lock(mutex_);
  const auto shows_it = [&](const MountEntry& mount) {
    return IsMountOf(mount, place.hierarchy) && IsAtOrAbove(mount.root, place.path);
  };
  // Slurm may mount a hierarchy when it starts.
  if (std::ranges::none_of(mounts_, shows_it) && SteadyNow() - mounts_read_at_ > 1s) {
    mounts_ = ReadMounts();
    mounts_read_at_ = SteadyNow();
  }
  for (const MountEntry& mount : mounts_) {
    const auto point = shows_it(mount) ? PeekAt(AT_FDCWD, mount.point.c_str()) : std::nullopt;
    if (point && InodeOf(*point).first == mount.device)
      return TidyPath(Concat(mount.point, '/', place.path.substr(mount.root.size())));
  }
  return "";
}

std::shared_ptr<JobCgroup> JobCgroups::Share(const CgroupPath& place, uint64_t inode, uint32_t uid,
                                             Fd directory) {
  const std::lock_guard lock(mutex_);
  const auto known = known_.find({place.hierarchy, inode});
  if (auto cgroup = known != known_.end() ? known->second.cgroup.lock() : nullptr) return cgroup;
  const auto is_users = [&](const auto& one) { return one.second.uid == uid; };
  if (known_.size() >= kMostJobCgroups ||
      std::ranges::count_if(known_, is_users) >= kMostJobCgroupsOfAUser)
    return nullptr;
  auto cgroup = std::make_shared<JobCgroup>(place, inode, std::move(directory));
  known_[{place.hierarchy, inode}] = {cgroup, uid};
  return cgroup;
}

bool JobCgroups::MatchesAny(const std::vector<CgroupPath>& cgroups) const {
  return std::ranges::any_of(
      cgroups, [&](const CgroupPath& one) { return MatchAbove(one.path).has_value(); });
}

std::shared_ptr<JobCgroup> JobCgroups::Find(const std::vector<CgroupPath>& cgroups, uint32_t uid) {
  for (const CgroupPath& cgroup : cgroups) {
    const std::optional<std::string> match = MatchAbove(cgroup.path);
    if (!match) continue;
    const CgroupPath place{cgroup.hierarchy, *match};
    Fd directory = Open(DirectoryOf(place), O_PATH | O_DIRECTORY);
    const auto facts = directory ? StatAt(directory.get(), "") : std::nullopt;
    if (facts) return Share(place, facts->stx_ino, uid, std::move(directory));
  }
  return nullptr;
}

std::shared_ptr<JobCgroup> JobCgroups::Restore(const CgroupPath& place, uint64_t inode,
                                               uint32_t uid) {
  const std::string path = MatchAbove(place.path) == place.path ? DirectoryOf(place) : "";
  if (path.empty()) return nullptr;
  Fd directory = Open(path, O_PATH | O_DIRECTORY);
  const auto facts = directory ? StatAt(directory.get(), "") : std::nullopt;
  if (!facts && !SaysRemoved(errno)) return nullptr;
  return Share(place, inode, uid, facts && facts->stx_ino == inode ? std::move(directory) : Fd());
}

std::vector<std::shared_ptr<JobCgroup>> JobCgroups::All() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<JobCgroup>> all;
  std::erase_if(known_, [&](const auto& known) {
    const std::shared_ptr<JobCgroup> cgroup = known.second.cgroup.lock();
    if (cgroup) all.push_back(cgroup);
    return !cgroup || cgroup->Retire();
  });
  return all;
}

}  // namespace shmwarden
