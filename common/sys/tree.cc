#include "common/sys/tree.h"

#include <unistd.h>

#include "common/sys/fd.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

constexpr int kDeepest = 256;

bool OnSameMount(const struct statx& one, const struct statx& other) {
  return one.stx_mnt_id == other.stx_mnt_id && one.stx_dev_major == other.stx_dev_major &&
         one.stx_dev_minor == other.stx_dev_minor;
}

struct Walk {
  struct statx top;
  bool unlock;
  const Visitor& visit;

  // The recursion is bounded by kDeepest.
  bool Enter(int parent, const std::string& leaf, int depth) const {
    // Examined through the descriptor, so that what is checked is what is entered.
    const Fd directory = OpenAt(parent, leaf, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    const auto own = directory ? StatAt(directory.get(), "") : std::nullopt;
    if (!own || !OnSameMount(*own, top) || depth > kDeepest) return true;
    if (unlock && own->stx_uid != geteuid()) return true;
    if (unlock && (own->stx_mode & S_IRWXU) != S_IRWXU) {
      chmod(ProcPath(directory.get()).c_str(), own->stx_mode | S_IRWXU);
    }
    for (const std::string& name : ListAt(directory.get(), ".")) {
      const auto facts = StatAt(directory.get(), name.c_str());
      if (!facts || !OnSameMount(*facts, top)) continue;
      if (S_ISDIR(facts->stx_mode) && !Enter(directory.get(), name, depth + 1)) return false;
      if (!visit(directory.get(), name, *facts)) return false;
    }
    return true;
  }
};

}  // namespace

void WalkTree(int parent, const std::string& leaf, bool unlock, const Visitor& visit) {
  if (const auto top = StatAt(parent, leaf.c_str()))
    Walk{*top, unlock, visit}.Enter(parent, leaf, 0);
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
