// An open directory that was found to be this user's own.
//
// A path says nothing about tomorrow: in a shared place such as /dev/shm, another user can take a
// name as soon as it is free, and fill it with links. So the check is made on an open descriptor,
// and all that follows goes through that descriptor. A function that takes an OwnedDir cannot reach
// outside it, whatever has become of its path.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/sys/fd.h"
#include "common/sys/file_lock.h"

namespace shmwarden {

// In a user namespace, all users that it does not map have this number, and we can be one of them.
inline constexpr uid_t kUnmappedUser = 65534;
// Whether the entry that has those facts is our own, and does not only look so.
bool BelongsToUs(int parent, const std::string& name, const struct stat& facts);

class OwnedDir {
 public:
  // Nobody else may write to it, except its group: under a umask of 002, a user's own directories
  // are like that. Both fail with kForbidden, and Open with ENOENT if there is none.
  static Result<OwnedDir> Open(const std::string& path);
  static Result<OwnedDir> Make(const std::string& path);
  // A child must be closed to all others.
  Result<OwnedDir> OpenChild(const std::string& leaf) const;
  Result<OwnedDir> MakeChild(const std::string& leaf) const;

  Result<OwnedDir> Duplicate() const;
  bool IsSameAs(const OwnedDir& other) const {
    return device_ == other.device_ && inode_ == other.inode_;
  }

  // A leaf is one name, with no slash. None of these follows a link.
  // Empty on failure, with errno set. "." opens the directory itself.
  Fd OpenFile(const std::string& leaf, int flags) const;
  std::optional<struct statx> Stat(const std::string& leaf) const;
  bool Has(const std::string& leaf) const { return Stat(leaf).has_value(); }
  // Whether that open file is the one that has the name.
  bool HasAs(const std::string& leaf, int fd) const;
  std::vector<std::string> List() const { return ListAt(fd_.get(), "."); }
  LockState ProbeLock(const std::string& leaf) const;
  bool Rename(const std::string& from, const std::string& to) const;
  // Gives the file a second name, in that directory.
  bool Link(const std::string& from, const OwnedDir& directory, const std::string& to) const;
  // A link serves as a short note: it appears whole, and takes no room on a full disk.
  bool WriteNote(const std::string& leaf, const std::string& text) const;
  std::optional<std::string> ReadNote(const std::string& leaf) const;
  bool SetMode(const std::string& leaf, mode_t mode) const;
  bool RemoveFile(const std::string& leaf) const;
  bool RemoveEmptyChild(const std::string& leaf) const;

  // For what takes only a path, such as SQLite and inotify. It leads through /proc/self/fd, and is
  // good while this object lives. Without /proc it is the plain path if that still leads here, and
  // otherwise one that leads nowhere.
  std::string PathThroughHandle(const std::string& leaf = ".") const;
  // False once it has been deleted, moved or replaced.
  bool IsAtItsPath() const;
  // Where it was found. It is for people, and not for reaching it again.
  const std::string& path() const { return path_; }
  std::string PathOf(const std::string& leaf) const { return path_ + "/" + leaf; }

 private:
  OwnedDir(Fd fd, std::string path, const struct stat& facts)
      : fd_(std::move(fd)), path_(std::move(path)), device_(facts.st_dev), inode_(facts.st_ino) {}
  static Result<OwnedDir> OpenAndCheck(int parent, const std::string& name, std::string path,
                                       mode_t forbidden_bits);
  static Result<OwnedDir> MakeAndCheck(int parent, const std::string& name, const std::string& path,
                                       mode_t forbidden_bits);
  bool IsAt(const std::string& path) const;

  Fd fd_;
  std::string path_;
  dev_t device_;
  ino_t inode_;
};

}  // namespace shmwarden
