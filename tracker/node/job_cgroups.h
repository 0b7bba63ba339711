// The cgroups that `--cgroup` names, to which objects belong.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/sys/fd.h"
#include "tracker/machine/cgroup_paths.h"
#include "tracker/machine/mount_table.h"

namespace shmwarden {

// It is held open, since systemd gives a restarted service a new cgroup under the same path.
class JobCgroup {
 public:
  // Without a `directory` it is one that has been removed.
  JobCgroup(CgroupPath place, uint64_t inode, Fd directory)
      : place_(std::move(place)),
        inode_(inode),
        directory_(std::make_shared<const Fd>(std::move(directory))) {}

  const CgroupPath& place() const { return place_; }
  uint64_t inode() const { return inode_; }
  bool HasChild(const char* name) const;
  // Of the cgroup with that path, which is this one or lies below it.
  std::vector<int32_t> SomeMembersOf(const std::string& path) const;

  // The rest is for the main thread alone.
  void Look();
  // Whether it has been empty at every look for a while, and was so before all events up to that
  // time. One look can miss a process that moves from one of its children to another.
  bool HasEnded(SteadyTime events_seen_until) const;

  // If it has ended and been removed, gives up its descriptor and says so.
  bool Retire();

 private:
  std::shared_ptr<const Fd> directory() const;
  bool IsEmpty();
  bool HasNoWorkBelow(const Fd& directory, int depth, int& budget);
  bool IsTracker(int32_t pid);

  const CgroupPath place_;
  const uint64_t inode_;
  mutable std::mutex mutex_;  // For this pointer.
  std::shared_ptr<const Fd> directory_;
  bool has_hung_ = false;
  SteadyTime empty_since_ = kNever;
  SteadyTime looked_at_;
};

// Any thread may call these.
class JobCgroups {
 public:
  explicit JobCgroups(std::vector<std::string> globs);

  // The topmost match above a process that has those cgroups. Null if there is none, or if it
  // cannot be watched.
  std::shared_ptr<JobCgroup> Find(const std::vector<CgroupPath>& cgroups, uint32_t uid);
  bool MatchesAny(const std::vector<CgroupPath>& cgroups) const;
  // One that an earlier node has on record. Null if today's globs would not choose it.
  std::shared_ptr<JobCgroup> Restore(const CgroupPath& place, uint64_t inode, uint32_t uid);
  // For the main thread: those that anything still refers to. One that has been removed comes once
  // more after its end.
  std::vector<std::shared_ptr<JobCgroup>> All();

 private:
  // Empty if no mount shows it.
  std::string DirectoryOf(const CgroupPath& place);
  std::optional<std::string> MatchAbove(const std::string& path) const;
  std::shared_ptr<JobCgroup> Share(const CgroupPath& place, uint64_t inode, uint32_t uid,
                                   Fd directory);

  std::vector<std::string> globs_;
  std::mutex mutex_;
  std::vector<MountEntry> mounts_ = ReadMounts();
  SteadyTime mounts_read_at_ = SteadyNow();
  struct Known {
    std::weak_ptr<JobCgroup> cgroup;
    uint32_t uid = 0;  // Whose process was the first.
  };
  std::map<std::pair<std::string, uint64_t>, Known> known_;
};

}  // namespace shmwarden
