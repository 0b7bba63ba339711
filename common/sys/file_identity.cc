#include "common/sys/file_identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr int kHandleForComparison = 0x200;  // AT_HANDLE_FID, Linux 6.5.

Lookup Missed() {
  return {errno == ENOENT || errno == ENOTDIR ? Lookup::kGone : Lookup::kCannotTell, {}};
}

Lookup ByInode(int directory, const char* path) {
  const auto facts = StatAt(directory, path);
  if (!facts) return Missed();
  return {Lookup::kPresent,
          {facts->stx_ino, static_cast<uint64_t>(Nanoseconds(BirthOf(*facts))),
           facts->stx_dev_major << 20 | facts->stx_dev_minor, Identity::Scheme::kInode}};
}

Lookup ByHandle(int directory, const char* path) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> storage;
  auto* handle = reinterpret_cast<file_handle*>(storage.data());
  const auto ask = [&](int flags) {
    int mount = 0;
    handle->handle_bytes = MAX_HANDLE_SZ;
    return name_to_handle_at(directory, path, handle, &mount, flags | AT_EMPTY_PATH) == 0;
  };

  Identity identity{.scheme = Identity::Scheme::kHandle};
  if (!ask(0)) {
    if (errno != EOPNOTSUPP || !ask(kHandleForComparison)) return Missed();
    // Such a handle may be no more than the inode number, so the birth time goes in as well.
    const Lookup inode = ByInode(directory, path);
    if (inode.presence != Lookup::kPresent) return inode;
    identity.extra = static_cast<uint32_t>(Hash("", inode.identity.low));
  }
  const std::string_view bytes(storage.data() + sizeof(file_handle), handle->handle_bytes);
  std::array<uint64_t, 2> words{};
  if (bytes.size() <= sizeof words) {
    std::memcpy(words.data(), bytes.data(), bytes.size());
  } else {
    words = {Hash(bytes, 1), Hash(bytes, 2)};
  }
  identity.high = words[0];
  identity.low = words[1];
  identity.extra ^= static_cast<uint32_t>(handle->handle_type);
  return {Lookup::kPresent, identity};
}

}  // namespace

Lookup IdentifyAt(int directory, const char* path, Identity::Scheme scheme) {
  if (scheme == Identity::Scheme::kInode) return ByInode(directory, path);
  const Lookup lookup = ByHandle(directory, path);
  if (lookup.presence != Lookup::kCannotTell || scheme != Identity::Scheme::kNone) {
    return lookup;
  }
  return ByInode(directory, path);
}

Unlinked UnlinkIfSame(int directory, const char* path, const Identity& identity, int flags) {
  const Lookup lookup = IdentifyAt(directory, path, identity.scheme);
  if (lookup.presence == Lookup::kCannotTell) return Unlinked::kFailed;
  if (!lookup.Shows(identity)) return Unlinked::kNotThere;
  if (unlinkat(directory, path, flags) == 0) return Unlinked::kDone;
  return errno == ENOENT ? Unlinked::kNotThere : Unlinked::kFailed;
}

std::optional<struct statx> StatAt(int directory, const char* path) {
  struct statx facts {};
  const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
  if (statx(directory, path, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &facts) != 0) {
    return std::nullopt;
  }
  return facts;
}

bool IsSameInode(const std::optional<struct statx>& one, const std::optional<struct statx>& other) {
  return one && other && one->stx_ino == other->stx_ino &&
         one->stx_dev_major == other->stx_dev_major && one->stx_dev_minor == other->stx_dev_minor;
}

SystemTime BirthOf(const struct statx& facts) {
  if ((facts.stx_mask & STATX_BTIME) == 0) return {};
  return ToSystemTime(facts.stx_btime);
}

}  // namespace shmwarden
