#include "tracker/node/directory.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/file_facts.h"

namespace shmwarden {
namespace {

constexpr std::string_view kUsualLeaf = ".shmwarden-node";
constexpr mode_t kOpenToAll = 0755;

std::string UsualNodePath() { return Concat(kShmDirectory, '/', kUsualLeaf); }

// A user can mount a FUSE file system whose files claim any owner.
bool IsRootsDirectory(const std::string& path) {
  const auto facts = PeekAt(AT_FDCWD, path.c_str());
  const auto shm = PeekAt(AT_FDCWD, Concat(kShmDirectory, "/.").c_str());
  return facts && shm && S_ISDIR(facts->stx_mode) && facts->stx_uid == 0 &&
         (facts->stx_mode & (S_IWGRP | S_IWOTH)) == 0 &&
         InodeOf(*facts).first == InodeOf(*shm).first;
}

}  // namespace

std::optional<std::string> FindNodeDirectory() {
  if (IsRootsDirectory(UsualNodePath())) return UsualNodePath();
  if (!PeekAt(AT_FDCWD, UsualNodePath().c_str())) return std::nullopt;
  std::optional<std::string> first;
  for (const std::string& leaf : List(std::string(kShmDirectory))) {
    if (!leaf.starts_with(kUsualLeaf)) continue;
    const std::string path = Concat(kShmDirectory, '/', leaf);
    if (IsRootsDirectory(path) && (!first || path < *first)) first = path;
  }
  return first;
}

void MoveToUsualName(const OwnedDir& directory) {
  if (directory.path() != UsualNodePath() && directory.IsAtItsPath())
    renameat2(AT_FDCWD, directory.path().c_str(), AT_FDCWD, UsualNodePath().c_str(),
              RENAME_NOREPLACE);
}

Result<OwnedDir> MakeNodeDirectory() {
  if (!FindNodeDirectory()) {
    std::string path = UsualNodePath();
    const bool is_made = mkdir(path.c_str(), 0700) == 0 || IsRootsDirectory(path) ||
                         mkdtemp(path.append(".XXXXXX").data()) != nullptr;
    if (!is_made) return SystemError("cannot make " + Quoted(path));
  }
  Result<OwnedDir> directory = OwnedDir::Open(FindNodeDirectory().value_or(UsualNodePath()));
  if (directory.ok()) chmod(directory->PathThroughHandle().c_str(), kOpenToAll);
  return directory;
}

}  // namespace shmwarden
