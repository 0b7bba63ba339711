// The kind dir. The directory is renamed aside first: its name is free at once, and a successor's
// files are never in reach. The aside name follows from the identity, so a tracker that is killed
// while emptying it leaves the next one a trail.
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/tree.h"
#include "libclient/posix/objects.h"
#include "tracker/os/remover.h"

namespace shmwarden {
namespace {

bool RenameToFreeName(int parent, const std::string& from, const std::string& to) {
  if (renameat2(parent, from.c_str(), parent, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EINVAL) return false;
  errno = EEXIST;  // This file system, NFS for one, has no such flag.
  return !StatAt(parent, to.c_str()) && renameat(parent, from.c_str(), parent, to.c_str()) == 0;
}

void EmptyAndRemove(int parent, const std::string& aside, const std::string& leaf) {
  const uid_t user = geteuid();
  WalkTree(parent, aside, true, [&](int at, const std::string& name, const struct statx& facts) {
    if (facts.stx_uid == user)
      unlinkat(at, name.c_str(), S_ISDIR(facts.stx_mode) ? AT_REMOVEDIR : 0);
    return true;
  });
  // A mount or another user's file is left, and belongs where its users expect it.
  if (unlinkat(parent, aside.c_str(), AT_REMOVEDIR) != 0) RenameToFreeName(parent, aside, leaf);
}

}  // namespace

Removal RemoveDirectory(int parent, const std::string& leaf, const Target& target) {
  const std::string aside = ".shmwarden-removing-" + Hex(Hash(ToText(target.identity)), 16);
  const auto look = [&](const std::string& name) {
    return IdentifyAt(parent, name.c_str(), target.identity.scheme);
  };

  if (!look(aside).Shows(target.identity)) {
    const auto facts = StatAt(parent, leaf.c_str());
    if (!facts) return FailedRemoval("stat");
    const Status removable = CheckRemovableDirectory(target.name);
    const Lookup lookup = look(leaf);
    if (lookup.presence == Lookup::kCannotTell) return FailedRemoval("identify");
    if (!lookup.Shows(target.identity) || !S_ISDIR(facts->stx_mode)) return {};
    if (facts->stx_uid != geteuid()) return NotOurs(facts->stx_uid);
    if (!removable.ok()) return {.outcome = Removal::kRefused, .why = removable.error().message};
    if (!RenameToFreeName(parent, leaf, aside)) return FailedRemoval("rename");
    if (!look(aside).Shows(target.identity)) {
      RenameToFreeName(parent, aside, leaf);
      return {};
    }
  }
  const auto held = std::make_shared<Fd>(fcntl(parent, F_DUPFD_CLOEXEC, 0));
  if (!*held) return FailedRemoval("dup");
  return {.outcome = Removal::kRemoved,
          .bytes = MeasureTree(parent, aside).bytes,
          .rest = [held, aside, leaf] { EmptyAndRemove(held->get(), aside, leaf); }};
}

}  // namespace shmwarden
