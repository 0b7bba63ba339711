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
      : place_(std::move(place)), inode_(inode), directory_(std::move(directory)) {}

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

 private:
  bool IsEmpty() const;

  const CgroupPath place_;
  const uint64_t inode_;
  const Fd directory_;
  SteadyTime empty_since_ = kNever;
  SteadyTime looked_at_;
};

// Any thread may call these.
class JobCgroups {
 public:
  explicit JobCgroups(std::vector<std::string> globs);

  // The topmost match above a process that has those cgroups. Null if there is none, or if it
  // cannot be watched.
  std::shared_ptr<JobCgroup> Find(const std::vector<CgroupPath>& cgroups);
  // One that an earlier node has on record. Null if today's globs would not choose it.
  std::shared_ptr<JobCgroup> Restore(const CgroupPath& place, uint64_t inode);
  // Those that anything still refers to.
  std::vector<std::shared_ptr<JobCgroup>> All();

 private:
  // Empty if no mount shows it.
  std::string DirectoryOf(const CgroupPath& place);
  std::optional<std::string> MatchAbove(const std::string& path) const;
  std::shared_ptr<JobCgroup> Share(const CgroupPath& place, uint64_t inode, Fd directory);

  std::vector<std::string> globs_;
  std::mutex mutex_;
  std::vector<MountEntry> mounts_ = ReadMounts();
  SteadyTime mounts_read_at_ = SteadyNow();
  std::map<std::pair<std::string, uint64_t>, std::weak_ptr<JobCgroup>> known_;
};

}  // namespace shmwarden
