#include "common/sys/tree.h"

#include <unistd.h>

#include "common/sys/fd.h"
#include "common/sys/file_facts.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

// It keeps one directory open, and climbs back through "..", so no depth is too much for it.
class Walk {
 public:
  explicit Walk(bool unlock) : unlock_(unlock) {}

  bool Run(int parent, const std::string& leaf, const Visitor& visit) {
    if (!Descend(parent, leaf)) return false;
    is_in_memory_ = FileSystemOf(at_.get()) == FileSystem::kMemory;
    while (!levels_.back().names.empty() || levels_.size() > 1) {
      if (levels_.back().names.empty()) {
        const Level done = std::move(levels_.back());
        levels_.pop_back();
        if (!Climb() || !visit(at_.get(), done.leaf, done.facts)) return false;
        continue;
      }
      const std::string name = std::move(levels_.back().names.back());
      levels_.back().names.pop_back();
      const auto facts = (is_in_memory_ ? PeekAt : StatAt)(at_.get(), name.c_str());
      if (!facts || IsMountedOver(name, *facts)) {
        whole_ &= !facts && errno == ENOENT;
      } else if (!S_ISDIR(facts->stx_mode) || !Descend(at_.get(), name)) {
        if (!visit(at_.get(), name, *facts)) return false;
      }
    }
    return whole_;
  }

 private:
  struct Level {
    std::string leaf;
    struct statx facts;
    std::vector<std::string> names;  // Yet to be visited.
  };

  // Before Linux 5.8 this takes a look into /proc, which is too dear for each file. There a file
  // that is mounted from the same device is visited, and the kernel refuses to unlink it.
  bool IsMountedOver(const std::string& name, const struct statx& facts) const {
    const bool is_worth_asking = S_ISDIR(facts.stx_mode) || ShowsMount(facts);
    return is_worth_asking ? MountOf(at_.get(), name.c_str(), facts) != mount_
                           : InodeOf(facts).first != mount_.device;
  }

  // The first directory gives the mount. Where mounts cannot be told apart, no other is entered.
  bool AdmitMount(const MountId& mount) {
    if (levels_.empty()) mount_ = mount;
    return levels_.empty() || (mount == mount_ && mount.number);
  }

  bool Descend(int parent, const std::string& leaf) {
    // Examined through the descriptor, so that what is checked is what is entered.
    Fd directory = OpenAt(parent, leaf, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    const auto own = directory ? StatAt(directory.get(), "") : std::nullopt;
    bool enters = own && AdmitMount(MountOf(directory.get(), "", *own)) &&
                  (!unlock_ || own->stx_uid == geteuid());
    if (enters && unlock_ && (own->stx_mode & S_IRWXU) != S_IRWXU) {
      chmod(ProcPath(directory.get()).c_str(), own->stx_mode | S_IRWXU);
    }
    enters = enters && OpenAt(directory.get(), ".", O_RDONLY | O_DIRECTORY);
    whole_ &= enters;
    if (!enters) return false;
    levels_.push_back({leaf, *own, ListAt(directory.get(), ".")});
    at_ = std::move(directory);
    return true;
  }

  // If the directory has been moved meanwhile, its parent is outside the tree.
  bool Climb() {
    at_ = OpenAt(at_.get(), "..", O_PATH | O_DIRECTORY);
    return at_ && IsSameInode(StatAt(at_.get(), ""), levels_.back().facts);
  }

  const bool unlock_;
  MountId mount_;
  std::vector<Level> levels_;
  Fd at_;
  bool whole_ = true;
  bool is_in_memory_ = false;  // Then only a mount in it could have a server to ask.
};

}  // namespace

bool WalkTree(int parent, const std::string& leaf, bool unlock, const Visitor& visit) {
  return Walk(unlock).Run(parent, leaf, visit);
}

TreeSize MeasureTree(int parent, const std::string& leaf, size_t most_entries) {
  TreeSize size;
  WalkTree(parent, leaf, false, [&](int, const std::string&, const struct statx& facts) {
    size.changed = std::max(size.changed, ToSystemTime(facts.stx_mtime));
    if (S_ISREG(facts.stx_mode)) {
      size.bytes += facts.stx_size;
      size.allocated += facts.stx_blocks * 512;
    }
    return --most_entries > 0;
  });
  return size;
}

}  // namespace shmwarden
