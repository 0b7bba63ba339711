#include "common/kinds/removal.h"

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

// Registered paths have no link in them, so one that has now was swapped in.
Fd OpenWithoutLinks(const std::string& directory) {
  Fd at = Open(Concat(ViewPrefixOf(directory), '/'), O_PATH | O_DIRECTORY);
  for (const std::string_view part : Split(PlainName(directory), '/')) {
    if (at && !part.empty())
      at = OpenAt(at.get(), std::string(part), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  }
  return at;
}

}  // namespace

Removal Removal::Failed(std::string_view call) {
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return {};
  const bool lasting = errno == EPERM || errno == EACCES || errno == EROFS;
  return {.outcome = lasting ? kRefused : kNotYet, .why = SystemError(call).message};
}

Removal Removal::NotOurs(uint32_t uid) {
  return {.outcome = kRefused, .why = Concat("it belongs to uid ", uid)};
}

Removal Removal::MayBeASuccessor() {
  return {.outcome = kRefused,
          .why = "its file system cannot tell it from a later file of that name",
          .lacks_identity = true};
}

int ParentCache::Open(std::string path, bool follow_links) {
  if (fd_ && path == path_ && follow_links == followed_links_) return fd_.get();
  fd_ = follow_links ? shmwarden::Open(path, O_PATH | O_DIRECTORY) : OpenWithoutLinks(path);
  is_in_memory_ = fd_ && FileSystemOf(fd_.get()) == FileSystem::kMemory;
  path_ = std::move(path);
  followed_links_ = follow_links;
  return fd_.get();
}

}  // namespace shmwarden
