#include "common/sys/file_identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_system.h"

namespace shmwarden {
namespace {

constexpr int kHandleForComparison = 0x200;  // AT_HANDLE_FID, Linux 6.5.
constexpr Duration kLongestTick = 10ms;

Lookup Missed() {
  return {errno == ENOENT || errno == ENOTDIR ? Lookup::kGone : Lookup::kCannotTell, {}};
}

bool IsOnShm(const struct statx& facts) {
  const auto shm = StatAt(AT_FDCWD, Concat(kShmDirectory, "/.").c_str());
  return shm && InodeOf(*shm).first == InodeOf(facts).first;
}

// On a disk a new file can get the number of the last one, and within one tick of the clock also
// its birth time. So no such identity is given out until that tick is over.
std::optional<struct statx> StatAfterBirthTick(int directory, const char* path) {
  const SystemTime before = BirthClockNow();
  const auto facts = StatAt(directory, path);
  const SystemTime born = facts ? BirthOf(*facts) : SystemTime();
  if (born < before || born > before + kLongestTick || IsOnShm(*facts)) return facts;
  const SteadyTime deadline = SteadyNow() + 2 * kLongestTick;
  while (BirthClockNow() <= born && SteadyNow() < deadline) Nap(1ms);
  return StatAt(directory, path);
}

uint32_t DeviceOf(const struct statx& facts) {
  return facts.stx_dev_major << 20 | facts.stx_dev_minor;
}

Lookup ByInode(int directory, const char* path) {
  const auto facts = StatAfterBirthTick(directory, path);
  if (!facts) return Missed();
  return {Lookup::kPresent,
          {facts->stx_ino, static_cast<uint64_t>(Nanoseconds(BirthOf(*facts))), DeviceOf(*facts),
           Identity::Scheme::kInode}};
}

// A process that has statx can work this out as well as one that has not.
Lookup ByNumber(int directory, const char* path) {
  const auto facts = StatAt(directory, path);
  const auto system = facts ? TmpfsIdAt(directory, path, S_ISLNK(facts->stx_mode)) : std::nullopt;
  if (!system) return Missed();
  return {Lookup::kPresent, {facts->stx_ino, *system, DeviceOf(*facts), Identity::Scheme::kNumber}};
}

// As opposed to one that is only for comparison, which ByHandle joins with the birth time.
bool HasFullHandle(int file) {
  file_handle no_room{};
  int mount = 0;
  return name_to_handle_at(file, "", &no_room, &mount, AT_EMPTY_PATH) != 0 && errno == EOVERFLOW;
}

class Handle {
 public:
  bool Ask(int directory, const char* path, int flags, int* mount) {
    header()->handle_bytes = MAX_HANDLE_SZ;
    return name_to_handle_at(directory, path, header(), mount, flags | AT_EMPTY_PATH) == 0;
  }

  Identity ToIdentity() {
    return IdentityOfHandle(header()->handle_type,
                            {storage_.data() + sizeof(file_handle), header()->handle_bytes});
  }

 private:
  file_handle* header() { return reinterpret_cast<file_handle*>(storage_.data()); }

  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> storage_;
};

Lookup ByHandle(int directory, const char* path) {
  Handle handle;
  int mount = 0;
  if (handle.Ask(directory, path, 0, &mount)) return {Lookup::kPresent, handle.ToIdentity()};
  if (errno != EOPNOTSUPP || !handle.Ask(directory, path, kHandleForComparison, &mount))
    return Missed();
  // Such a handle may be no more than the inode number, so the birth time goes in as well.
  const Lookup inode = ByInode(directory, path);
  if (inode.presence != Lookup::kPresent) return inode;
  Identity identity = handle.ToIdentity();
  identity.extra ^= static_cast<uint32_t>(Hash("", inode.identity.low));
  return {Lookup::kPresent, identity};
}

}  // namespace

Lookup IdentifyAt(int directory, const char* path, Identity::Scheme scheme) {
  if (scheme == Identity::Scheme::kInode) return ByInode(directory, path);
  if (scheme == Identity::Scheme::kNumber) return ByNumber(directory, path);
  const Lookup lookup = ByHandle(directory, path);
  if (lookup.presence != Lookup::kCannotTell || scheme != Identity::Scheme::kNone) {
    return lookup;
  }
  const Lookup inode = ByInode(directory, path);
  // A birth time that only we cannot see would make the file look like another to those who can.
  const bool hides_birth =
      inode.presence == Lookup::kPresent && inode.identity.low == 0 && !HasStatx();
  return hides_birth ? ByNumber(directory, path) : inode;
}

Identity IdentityOfHandle(int type, std::string_view bytes) {
  std::array<uint64_t, 2> words{};
  if (bytes.size() <= sizeof words) {
    std::memcpy(words.data(), bytes.data(), bytes.size());
  } else {
    words = {Hash(bytes, 1), Hash(bytes, 2)};
  }
  return {words[0], words[1], static_cast<uint32_t>(type), Identity::Scheme::kHandle};
}

Identity IdentityByFullHandle(int directory, const char* path, int* mount) {
  Handle handle;
  return handle.Ask(directory, path, 0, mount) ? handle.ToIdentity() : Identity();
}

bool HasFileHandles() {
  int mount = 0;
  return Handle().Ask(AT_FDCWD, "/", 0, &mount) || errno == EOPNOTSUPP;
}

bool MayRepeat(int file, Identity::Scheme scheme) {
  if (FileSystemOf(file) == FileSystem::kMemory) return false;
  if (scheme == Identity::Scheme::kNumber) return true;
  if (scheme == Identity::Scheme::kHandle && HasFullHandle(file)) return !HasUniqueHandles(file);
  // A birth time that is missing, or only to the second, does not tell two files apart.
  const auto facts = StatAt(file, "");
  return !facts || IsWholeSecond(BirthOf(*facts));
}

Match MatchAt(int directory, const char* path, const Identity& identity) {
  // To close such a descriptor does not drop the program's record locks, as any other would.
  const Fd file = OpenAt(directory, path, O_PATH | O_NOFOLLOW);
  const Lookup lookup = file ? IdentifyAt(file.get(), "", identity.scheme) : Missed();
  if (lookup.presence == Lookup::kCannotTell) return Match::kCannotTell;
  if (!lookup.Shows(identity)) return Match::kNotThere;
  return MayRepeat(file.get(), identity.scheme) ? Match::kMayBeLater : Match::kSame;
}

bool MayRepeatAfterRemount(const Identity& identity, const struct statx& pinned) {
  const bool is_by_number =
      identity.scheme == Identity::Scheme::kInode || identity.scheme == Identity::Scheme::kNumber;
  return is_by_number && identity.low == 0 && identity.extra != DeviceOf(pinned);
}

Unlinked UnlinkIfSame(int directory, const char* path, const Identity& identity, int flags) {
  const Lookup lookup = IdentifyAt(directory, path, identity.scheme);
  if (lookup.presence == Lookup::kCannotTell) return Unlinked::kFailed;
  if (!lookup.Shows(identity)) return Unlinked::kNotThere;
  if (unlinkat(directory, path, flags) == 0) return Unlinked::kDone;
  return errno == ENOENT ? Unlinked::kNotThere : Unlinked::kFailed;
}

}  // namespace shmwarden
