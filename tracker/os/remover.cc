#include "tracker/os/remover.h"

#include "common/base/text.h"
#include "schema/names.h"

namespace shmwarden {
namespace {

// Registered paths have no link in them, so one that has now was swapped in.
Fd OpenWithoutLinks(const std::string& directory) {
  Fd at = Open("/", O_PATH | O_DIRECTORY);
  for (const std::string_view part : Split(directory, '/')) {
    if (at && !part.empty())
      at = OpenAt(at.get(), std::string(part), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  }
  return at;
}

}  // namespace

Removal Remover::Remove(const Target& target) {
  if (IsSysv(target.kind)) return RemoveSysv(target);
  const std::string path = PathOf(target.kind, target.name);
  std::string parent_path = ParentOf(path);
  if (!parent_ || parent_path != parent_path_) {
    // On some systems /dev/shm is itself a link.
    parent_ = IsPath(target.kind) ? OpenWithoutLinks(parent_path)
                                  : Open(parent_path, O_PATH | O_DIRECTORY);
    if (!parent_) return FailedRemoval("open");
    parent_path_ = std::move(parent_path);
  }
  const auto remove = target.kind == Kind::kDir ? RemoveDirectory : RemoveFile;
  return remove(parent_.get(), LeafOf(path), target);
}

Removal FailedRemoval(std::string_view call) {
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return {};
  const bool lasting = errno == EPERM || errno == EACCES || errno == EROFS;
  return {.outcome = lasting ? Removal::kRefused : Removal::kTryLater,
          .why = SystemError(call).message};
}

Removal NotOurs(uint32_t uid) {
  return {.outcome = Removal::kRefused, .why = Concat("it belongs to uid ", uid)};
}

}  // namespace shmwarden
