#include "common/sys/owned_dir.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "common/base/text.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

constexpr mode_t kAnyAccessByOthers = S_IRWXG | S_IRWXO;

const char* Leaf(const std::string& leaf) {
  SHMWARDEN_CHECK(!leaf.empty() && leaf != ".." && leaf.find('/') == std::string::npos);
  return leaf.c_str();
}

}  // namespace

// The kernel allows O_NOATIME only to the real owner.
bool BelongsToUs(int parent, const std::string& name, const struct stat& facts) {
  if (facts.st_uid != geteuid()) return false;
  if (facts.st_uid != kUnmappedUser || !S_ISDIR(facts.st_mode) || (facts.st_mode & S_IRUSR) == 0)
    return true;
  return OpenAt(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME) ||
         (errno != EPERM && errno != EACCES);
}

Result<OwnedDir> OwnedDir::OpenAndCheck(int parent, const std::string& name, std::string path,
                                        mode_t forbidden_bits) {
  // This opens a link, a file or another user's directory too, so that we can say what it is.
  Fd fd = OpenAt(parent, name, O_PATH | O_NOFOLLOW);
  struct stat facts {};
  if (!fd || fstat(fd.get(), &facts) != 0) {
    const int failure = errno;
    return SystemError("cannot use the state directory " + Quoted(path), failure);
  }
  const auto refuse = [&](std::string_view why) {
    return Error{kForbidden, Concat("the state directory ", Quoted(path), ' ', why,
                                    facts.st_uid == geteuid() ? "; remove it, or" : ";",
                                    " set SHMWARDEN_DIR to a local directory of your own")};
  };
  if (S_ISLNK(facts.st_mode)) return refuse("is a symbolic link");
  if (!S_ISDIR(facts.st_mode)) return refuse("is not a directory");
  if (!BelongsToUs(fd.get(), ".", facts)) return refuse(Concat("belongs to uid ", facts.st_uid));
  if ((facts.st_mode & forbidden_bits) != 0) return refuse("is open to other users");
  return OwnedDir(std::move(fd), std::move(path), facts);
}

Result<OwnedDir> OwnedDir::MakeAndCheck(int parent, const std::string& name,
                                        const std::string& path, mode_t forbidden_bits) {
  Result<OwnedDir> found = OpenAndCheck(parent, name, path, forbidden_bits);
  if (!found.Is(ENOENT)) return found;
  const bool made = mkdirat(parent, name.c_str(), S_IRWXU) == 0;
  if (const int failure = errno; !made && failure != EEXIST) {
    Error error = SystemError("cannot make the state directory " + Quoted(path), failure);
    error.message += "; set SHMWARDEN_DIR to a local directory that you can write to";
    return error;
  }
  Result<OwnedDir> directory = OpenAndCheck(parent, name, path, forbidden_bits);
  if (made && directory.ok()) {
    chmod(ParentOf(directory->PathThroughHandle()).c_str(), S_IRWXU);  // Whatever the umask.
  }
  return directory;
}

Result<OwnedDir> OwnedDir::Open(const std::string& path) {
  return OpenAndCheck(AT_FDCWD, path, path, S_IWOTH);
}

Result<OwnedDir> OwnedDir::Make(const std::string& path) {
  return MakeAndCheck(AT_FDCWD, path, path, S_IWOTH);
}

Result<OwnedDir> OwnedDir::OpenChild(const std::string& leaf) const {
  return OpenAndCheck(fd_.get(), Leaf(leaf), PathOf(leaf), kAnyAccessByOthers);
}

Result<OwnedDir> OwnedDir::MakeChild(const std::string& leaf) const {
  return MakeAndCheck(fd_.get(), Leaf(leaf), PathOf(leaf), kAnyAccessByOthers);
}

Result<OwnedDir> OwnedDir::Duplicate() const {
  return OpenAndCheck(fd_.get(), ".", path_, S_IWOTH);
}

Fd OwnedDir::OpenFile(const std::string& leaf, int flags) const {
  return OpenAt(fd_.get(), Leaf(leaf), flags | O_NOFOLLOW);
}

std::optional<struct statx> OwnedDir::Stat(const std::string& leaf) const {
  return StatAt(fd_.get(), Leaf(leaf));
}

bool OwnedDir::HasAs(const std::string& leaf, int fd) const {
  return IsSameInode(StatAt(fd, ""), Stat(leaf));
}

LockState OwnedDir::ProbeLock(const std::string& leaf) const {
  const Fd file = OpenFile(leaf, O_RDONLY | O_NONBLOCK);
  if (file) return shmwarden::ProbeLock(file.get());
  return errno == ENOENT ? LockState::kMissing : LockState::kCannotTell;
}

bool OwnedDir::Rename(const std::string& from, const std::string& to) const {
  return renameat(fd_.get(), Leaf(from), fd_.get(), Leaf(to)) == 0;
}

bool OwnedDir::Link(const std::string& from, const OwnedDir& directory,
                    const std::string& to) const {
  return linkat(fd_.get(), Leaf(from), directory.fd_.get(), Leaf(to), 0) == 0;
}

bool OwnedDir::WriteNote(const std::string& leaf, const std::string& text) const {
  return symlinkat(text.c_str(), fd_.get(), Leaf(leaf)) == 0;
}

std::optional<std::string> OwnedDir::ReadNote(const std::string& leaf) const {
  std::array<char, 256> text;
  const ssize_t length = readlinkat(fd_.get(), Leaf(leaf), text.data(), text.size());
  if (length < 0) return std::nullopt;
  return std::string(text.data(), static_cast<size_t>(length));
}

bool OwnedDir::SetMode(const std::string& leaf, mode_t mode) const {
  const auto facts = Stat(leaf);
  return facts && S_ISREG(facts->stx_mode) && fchmodat(fd_.get(), Leaf(leaf), mode, 0) == 0;
}

bool OwnedDir::RemoveFile(const std::string& leaf) const {
  return unlinkat(fd_.get(), Leaf(leaf), 0) == 0;
}

bool OwnedDir::RemoveEmptyChild(const std::string& leaf) const {
  return unlinkat(fd_.get(), Leaf(leaf), AT_REMOVEDIR) == 0;
}

// The open descriptor keeps the inode's number from being given to another.
bool OwnedDir::IsAt(const std::string& path) const {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && facts.st_ino == inode_ && facts.st_dev == device_;
}

bool OwnedDir::IsAtItsPath() const { return IsAt(path_); }

std::string OwnedDir::PathThroughHandle(const std::string& leaf) const {
  const std::string handle = ProcPath(fd_.get());
  return Concat(IsAt(handle) ? handle : IsAtItsPath() ? path_ : "/dev/null/gone", '/', Leaf(leaf));
}

}  // namespace shmwarden
