#include "common/sys/file_facts.h"

#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "common/base/text.h"
#include "common/sys/fd.h"

namespace shmwarden {
namespace {

// STATX_MNT_ID and the place of stx_mnt_id, from Linux 5.8.
constexpr unsigned kWantsMountNumber = 0x1000;
constexpr size_t kMountNumberOffset = 0x90;
constexpr int kAsItIs = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
constexpr unsigned kAllFacts = STATX_BASIC_STATS | STATX_BTIME | kWantsMountNumber;

// Not through the C library, whose own fallback refuses some flags.
bool CallStatx(int directory, const char* path, int flags, unsigned wanted, struct statx& facts) {
  return syscall(SYS_statx, directory, path, flags, wanted, &facts) == 0;
}

// A seccomp profile that does not know the call gives EPERM.
bool WasStatxRefused() { return errno == ENOSYS || errno == EPERM; }

struct statx FromStat(const struct stat& old) {
  const auto stamp = [](const timespec& time) {
    return statx_timestamp{.tv_sec = time.tv_sec, .tv_nsec = static_cast<uint32_t>(time.tv_nsec)};
  };
  return {.stx_mask = STATX_BASIC_STATS,
          .stx_blksize = static_cast<uint32_t>(old.st_blksize),
          .stx_nlink = static_cast<uint32_t>(old.st_nlink),
          .stx_uid = old.st_uid,
          .stx_gid = old.st_gid,
          .stx_mode = static_cast<uint16_t>(old.st_mode),
          .stx_ino = old.st_ino,
          .stx_size = static_cast<uint64_t>(old.st_size),
          .stx_blocks = static_cast<uint64_t>(old.st_blocks),
          .stx_atime = stamp(old.st_atim),
          .stx_ctime = stamp(old.st_ctim),
          .stx_mtime = stamp(old.st_mtim),
          .stx_dev_major = major(old.st_dev),
          .stx_dev_minor = minor(old.st_dev)};
}

std::optional<struct statx> Stat(int directory, const char* path, int flags, unsigned wanted) {
  struct statx facts {};
  if (CallStatx(directory, path, flags, wanted, facts)) return facts;
  struct stat old {};
  if (!WasStatxRefused() || fstatat(directory, path, &old, flags & ~AT_STATX_SYNC_TYPE) != 0)
    return std::nullopt;
  return FromStat(old);
}

std::optional<uint64_t> MountNumberInProc(int fd) {
  const std::string info = ReadFile(Concat("/proc/thread-self/fdinfo/", fd)).value_or("");
  constexpr std::string_view kField = "mnt_id:\t";
  for (const std::string_view line : Split(info, '\n')) {
    if (line.starts_with(kField)) return ParseNumber<uint64_t>(line.substr(kField.size()));
  }
  return std::nullopt;
}

}  // namespace

std::optional<struct statx> StatAt(int directory, const char* path) {
  return Stat(directory, path, kAsItIs, kAllFacts);
}

std::optional<struct statx> StatAfresh(const char* path, bool follows_link) {
  const int flags = AT_STATX_FORCE_SYNC | (follows_link ? 0 : AT_SYMLINK_NOFOLLOW);
  return Stat(AT_FDCWD, path, flags, STATX_BASIC_STATS);
}

std::optional<struct statx> PeekAt(int directory, const char* path) {
  return Stat(directory, path, kAsItIs | AT_STATX_DONT_SYNC, kAllFacts);
}

std::optional<struct statx> PeekBehind(int directory, const char* link) {
  return Stat(directory, link, AT_STATX_DONT_SYNC, STATX_BASIC_STATS);
}

bool HasStatx() {
  struct statx facts {};
  return CallStatx(AT_FDCWD, "/", 0, STATX_INO, facts) || !WasStatxRefused();
}

bool IsSameInode(const std::optional<struct statx>& one, const std::optional<struct statx>& other) {
  return one && other && InodeOf(*one) == InodeOf(*other);
}

Inode InodeOf(const struct statx& facts) {
  return {makedev(facts.stx_dev_major, facts.stx_dev_minor), facts.stx_ino};
}

std::optional<Inode> InodeBehind(const char* link) {
  const auto facts = Stat(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO);
  return facts ? std::optional(InodeOf(*facts)) : std::nullopt;
}

SystemTime BirthOf(const struct statx& facts) {
  if ((facts.stx_mask & STATX_BTIME) == 0) return {};
  return ToSystemTime(facts.stx_btime);
}

SystemTime FirstTraceOf(const struct statx& facts) {
  if (const SystemTime born = BirthOf(facts); born != SystemTime()) return born;
  return std::min({ToSystemTime(facts.stx_atime), ToSystemTime(facts.stx_mtime),
                   ToSystemTime(facts.stx_ctime)});
}

bool ShowsMount(const struct statx& facts) { return (facts.stx_mask & kWantsMountNumber) != 0; }

MountId MountOf(int directory, const char* path, const struct statx& facts) {
  MountId mount{InodeOf(facts).first};
  if (ShowsMount(facts)) {
    std::memcpy(&mount.number.emplace(), reinterpret_cast<const char*>(&facts) + kMountNumberOffset,
                sizeof(uint64_t));
  } else if (*path == '\0') {
    mount.number = MountNumberInProc(directory);
  } else if (const Fd handle = OpenAt(directory, path, O_PATH | O_NOFOLLOW)) {
    mount.number = MountNumberInProc(handle.get());
  }
  return mount;
}

}  // namespace shmwarden
