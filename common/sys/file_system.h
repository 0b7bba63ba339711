// The sorts of file system that differ in what they can be trusted to tell.
#pragma once

#include <cstdint>
#include <optional>

namespace shmwarden {

enum class FileSystem : uint8_t {
  kMemory,   // tmpfs and its like, where an inode's number is not used again.
  kLocal,    // A well-known one on a disk of this machine.
  kOverlay,  // A container's root.
  kOther,    // Such as NFS, Lustre or FUSE, which other machines may share.
};

FileSystem FileSystemOf(int fd);
// Whether it is known never to give a later file the handle of an earlier one, as FUSE can.
bool HasUniqueHandles(int fd);
// What tells a tmpfs from a later one that has its device's number. Zero before Linux 5.13, and for
// any other file system. It follows the conventions of StatAt, and for a path alone it needs no
// free descriptor.
std::optional<uint64_t> TmpfsIdAt(int directory, const char* path, bool is_link);

}  // namespace shmwarden
