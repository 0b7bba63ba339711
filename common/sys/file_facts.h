// What the kernel says of a file. Old kernels and sandboxes say less, and each function tells what
// it gives then.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/clock.h"

namespace shmwarden {

// Looks at `path` under `directory`, or at `directory` itself if `path` is empty, and follows no
// final link. Empty on failure, with errno set. Without statx it gives what stat knows.
std::optional<struct statx> StatAt(int directory, const char* path);
// The same from what the kernel has at hand, so that a mount whose server hangs holds up nobody.
std::optional<struct statx> PeekAt(int directory, const char* path);
// The same for what a link in /proc leads to.
std::optional<struct statx> PeekBehind(int directory, const char* link);
// The same as a file server has it now, and not as this machine remembers it.
std::optional<struct statx> StatAfresh(const char* path, bool follows_link);
bool HasStatx();

// False if either is missing.
bool IsSameInode(const std::optional<struct statx>& one, const std::optional<struct statx>& other);
// A device and an inode's number, which name a file for as long as it exists.
using Inode = std::pair<uint64_t, uint64_t>;
Inode InodeOf(const struct statx& facts);
// What a link in /proc leads to. Where it can, it avoids asking a network file system, which may
// hang.
std::optional<Inode> InodeBehind(const char* link);

// Zero where the file system does not say, as tmpfs before Linux 5.18.
SystemTime BirthOf(const struct statx& facts);
// The birth, or else the earliest of the file's other times. That shows how old the file is at
// least. It does not show that the file is young, since a read and a write renew all of those.
SystemTime FirstTraceOf(const struct statx& facts);

// Which mount a file is on. Two mounts of one file system have the same device.
struct MountId {
  uint64_t device = 0;
  std::optional<uint64_t> number;  // Missing if neither statx nor /proc says.
  bool operator==(const MountId&) const = default;
};
// Follows the conventions of StatAt, and takes the `facts` that it gave.
MountId MountOf(int directory, const char* path, const struct statx& facts);
// Whether MountOf needs nothing but those facts.
bool ShowsMount(const struct statx& facts);

}  // namespace shmwarden
