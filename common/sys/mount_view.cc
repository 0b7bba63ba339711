#include "common/sys/mount_view.h"

#include <sys/stat.h>

#include <vector>

#include "common/base/text.h"
#include "common/sys/fd.h"

namespace shmwarden {
namespace {

constexpr int kMostLinks = 40;

}  // namespace

std::optional<uint64_t> ViewIdOf(const std::string& proc_directory) {
  struct stat mounts {};
  struct stat root {};
  if (proc_directory.empty() || stat((proc_directory + "/ns/mnt").c_str(), &mounts) != 0 ||
      stat((proc_directory + "/root").c_str(), &root) != 0) {
    return std::nullopt;
  }
  return Hash(Concat(mounts.st_ino, ' ', root.st_dev, ' ', root.st_ino)) | 2;
}

OwnView OwnView::Now() {
  // The thread's first, since /proc/self shows little once the main thread has ended.
  std::optional<uint64_t> id = ViewIdOf("/proc/thread-self");
  if (!id) id = ViewIdOf("/proc/self");
  const auto root = StatAt(AT_FDCWD, "/");
  return {id.value_or(kUnknownView), root ? InodeOf(*root) : Inode()};
}

std::optional<std::string> ResolveInView(const std::string& root, std::string_view directory) {
  std::vector<std::string> ahead;  // The next part is the last.
  const auto put_ahead = [&](std::string_view path) {
    const auto parts = Split(path, '/');
    ahead.insert(ahead.end(), parts.rbegin(), parts.rend());
  };
  put_ahead(directory);
  std::string resolved;
  for (int links = 0; !ahead.empty();) {
    const std::string part = std::move(ahead.back());
    ahead.pop_back();
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      resolved.resize(resolved.empty() ? 0 : resolved.rfind('/'));
    } else if (const auto target = ReadLink(Concat(root, resolved, '/', part))) {
      if (++links > kMostLinks) return std::nullopt;
      if (target->starts_with('/')) resolved.clear();
      put_ahead(*target);
    } else {
      resolved += '/' + part;
    }
  }
  return resolved;
}

}  // namespace shmwarden
