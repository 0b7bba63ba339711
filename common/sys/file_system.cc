#include "common/sys/file_system.h"

#include <linux/magic.h>
#include <sys/vfs.h>

namespace shmwarden {
namespace {

constexpr uint32_t kZfsMagic = 0x2fc12fc1;

}  // namespace

FileSystem FileSystemOf(int fd) {
  struct statfs facts {};
  if (fstatfs(fd, &facts) != 0) return FileSystem::kOther;
  switch (static_cast<uint32_t>(facts.f_type)) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
    case HUGETLBFS_MAGIC:
      return FileSystem::kMemory;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case kZfsMagic:
      return FileSystem::kLocal;
    case OVERLAYFS_SUPER_MAGIC:
      return FileSystem::kOverlay;
    default:
      return FileSystem::kOther;
  }
}

}  // namespace shmwarden
