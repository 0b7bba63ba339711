// A view is what paths mean to a process: its mount namespace and its root directory. The processes
// of one scope share /dev/shm, and may differ in every other path.
//
// The tracker reaches another view through a descriptor of its root. So where a path means another
// file to its owner, the tracker's name for it is "/proc/self/fd/N" and then that path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/places.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

// In a journal's header, in place of a view's id: its writer is of a release that has one view for
// each scope, or it is of another scope.
inline constexpr uint64_t kUnsaidView = 0;
inline constexpr uint64_t kUnknownView = 1;

// For the process with that directory in /proc. Nothing if we may not look.
std::optional<uint64_t> ViewIdOf(const std::string& proc_directory);

// The calling thread's view at one moment.
struct OwnView {
  static OwnView Now();
  bool operator==(const OwnView&) const = default;

  uint64_t id = kUnknownView;
  Inode root;  // Without /proc, this alone shows a chroot.
};

// Resolves the links and the ".." in a directory's path as a process with that root would, as far
// as the path exists. `root` is a prefix. Nothing if the links form a loop.
std::optional<std::string> ResolveInView(const std::string& root, std::string_view directory);

}  // namespace shmwarden
