#include "common/sys/file_system.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "common/sys/fd.h"

namespace shmwarden {
namespace {

struct KnownFileSystem {
  uint32_t magic;
  FileSystem sort;
};

// Each of these puts a generation, or a number that it never uses again, into its file handles.
constexpr std::array<KnownFileSystem, 13> kKnown{{
    {TMPFS_MAGIC, FileSystem::kMemory},
    {RAMFS_MAGIC, FileSystem::kMemory},
    {HUGETLBFS_MAGIC, FileSystem::kMemory},
    {EXT4_SUPER_MAGIC, FileSystem::kLocal},
    {0x58465342, FileSystem::kLocal},  // XFS
    {BTRFS_SUPER_MAGIC, FileSystem::kLocal},
    {F2FS_SUPER_MAGIC, FileSystem::kLocal},
    {0x2fc12fc1, FileSystem::kLocal},  // ZFS
    {OVERLAYFS_SUPER_MAGIC, FileSystem::kOverlay},
    {NFS_SUPER_MAGIC, FileSystem::kOther},
    {0x0bd00bd0, FileSystem::kOther},  // Lustre
    {0x47504653, FileSystem::kOther},  // GPFS
    {0x00c36400, FileSystem::kOther},  // Ceph
}};

const KnownFileSystem* FindKnown(int fd) {
  struct statfs facts {};
  if (fstatfs(fd, &facts) != 0) return nullptr;
  const auto* found =
      std::ranges::find(kKnown, static_cast<uint32_t>(facts.f_type), &KnownFileSystem::magic);
  return found != kKnown.end() ? found : nullptr;
}

}  // namespace

FileSystem FileSystemOf(int fd) {
  const KnownFileSystem* known = FindKnown(fd);
  return known != nullptr ? known->sort : FileSystem::kOther;
}

bool HasUniqueHandles(int fd) { return FindKnown(fd) != nullptr; }

std::optional<uint64_t> TmpfsIdAt(int directory, const char* path, bool is_link) {
  struct statfs facts {};
  if (directory == AT_FDCWD && !is_link) {
    if (statfs(path, &facts) != 0) return std::nullopt;
  } else if (*path == '\0') {
    if (fstatfs(directory, &facts) != 0) return std::nullopt;
  } else {
    const Fd file = OpenAt(directory, path, O_PATH | O_NOFOLLOW);
    if (!file || fstatfs(file.get(), &facts) != 0) return std::nullopt;
  }
  uint64_t id = 0;
  if (facts.f_type == TMPFS_MAGIC) std::memcpy(&id, &facts.f_fsid, sizeof id);
  return id;
}

}  // namespace shmwarden
