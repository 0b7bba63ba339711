#include "tracker/cli/survey.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <unordered_set>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/tree.h"
#include "schema/names.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

// "/dev/shm/a" for "/dev/shm/a/b".
std::string TopLevelPath(const std::string& path) {
  return path.substr(0, path.find('/', kShmDirectory.size() + 1));
}

}  // namespace

FreeSpace FreeSpaceInShm() {
  struct statvfs facts {};
  statvfs(std::string(kShmDirectory).c_str(), &facts);
  return {facts.f_blocks * facts.f_frsize, facts.f_bfree * facts.f_frsize, facts.f_ffree};
}

bool IsInShm(Kind kind, const std::string& name) {
  return IsPath(kind) ? name.starts_with(Concat(kShmDirectory, '/')) : !IsSysv(kind);
}

std::optional<ShmEntry> Examine(const std::string& path) {
  const auto top = StatAt(AT_FDCWD, path.c_str());
  if (!top || (!S_ISREG(top->stx_mode) && !S_ISDIR(top->stx_mode))) return std::nullopt;
  ObjectName object = S_ISDIR(top->stx_mode) ? ObjectName{Kind::kDir, path} : NameOfPath(path);
  ShmEntry entry{.kind = object.kind, .name = std::move(object.name), .uid = top->stx_uid};
  const auto add = [&](int, const std::string&, const struct statx& facts) {
    const SystemTime written = ToSystemTime(facts.stx_mtime);
    entry.changed = std::max(entry.changed, written);
    entry.bytes += S_ISREG(facts.stx_mode) ? facts.stx_size : 0;
    entry.allocated += facts.stx_blocks * 512;
    return true;
  };
  add(AT_FDCWD, path, *top);
  if (entry.kind == Kind::kDir) WalkTree(AT_FDCWD, path, false, add);
  return entry;
}

std::vector<ShmEntry> UntrackedEntries(const std::vector<ResourceView>& tracked) {
  std::unordered_set<std::string> known{TopLevelPath(StateDir::OfThisProcess().root())};
  for (const ResourceView& resource : tracked) {
    if (IsInShm(resource.kind, resource.name)) {
      known.insert(TopLevelPath(PathOf(resource.kind, resource.name)));
    }
  }
  std::vector<ShmEntry> entries;
  for (const std::string& leaf : List(std::string(kShmDirectory))) {
    const std::string path = Concat(kShmDirectory, '/', leaf);
    if (known.contains(path) || leaf.starts_with(".shmwarden-")) continue;
    if (std::optional<ShmEntry> entry = Examine(path)) entries.push_back(std::move(*entry));
  }
  return entries;
}

Neighbours AskNeighbours() {
  Neighbours neighbours;
  for (const StateDir& scope : StateDir::OfThisProcess().OtherScopes()) {
    Result<Remote> remote = Remote::OfScope(scope);
    auto resources = remote.ok() ? remote->Resources() : remote.error();
    if (!resources.ok()) {
      neighbours.complete &= List(scope.journals()).empty() && Exists(scope.clean_exit());
      continue;
    }
    std::ranges::move(*resources, std::back_inserter(neighbours.resources));
  }
  return neighbours;
}

}  // namespace shmwarden
