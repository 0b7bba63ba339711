// Descriptors, mappings and the small file operations that every part needs.
#pragma once

#include <fcntl.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

namespace shmwarden {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  // Leaves errno as it was.
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

class Mapping {
 public:
  Mapping() = default;
  // A shared mapping of the file's start. Empty on failure, with errno set.
  Mapping(int fd, size_t bytes, int protection);
  Mapping(Mapping&& other) noexcept
      : address_(std::exchange(other.address_, nullptr)), bytes_(other.bytes_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(address_, other.address_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  char* data() const { return address_; }
  size_t size() const { return bytes_; }
  explicit operator bool() const { return address_ != nullptr; }
  // Forgets it without unmapping it.
  void Release() { address_ = nullptr; }

 private:
  char* address_ = nullptr;
  size_t bytes_ = 0;
};

// systemd-tmpfiles spares a file that has this in its mode.
inline constexpr unsigned kNeverAgedOut = S_ISVTX;

// "WHAT: REASON".
Error SystemError(std::string_view what, int number = errno);

// Always close-on-exec. Empty on failure, with errno set.
Fd OpenAt(int directory, const std::string& path, int flags, unsigned mode = 0600);
inline Fd Open(const std::string& path, int flags, unsigned mode = 0600) {
  return OpenAt(AT_FDCWD, path, flags, mode);
}

// For reading, and with no effect if the name turns out to be a link, a FIFO or a terminal.
inline Fd OpenToLook(const std::string& path) {
  return Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

// Opens the regular file behind a descriptor again, with O_RDONLY or O_RDWR. Lock files are often
// made with a mode that shuts out their own user, who may lend that right while the open takes.
Fd ReopenAsOwner(int fd, int access);

// A copy that an exec leaves open, above the numbers that shell scripts redirect.
Fd CopyForExec(int fd);
void CloseAllButStandardStreams();

// For a short text in a new file. False with errno set, and it never raises SIGXFSZ.
bool WriteWhole(int fd, std::string_view text);
std::optional<std::string> ReadAll(int fd, size_t most_bytes);
std::optional<std::string> ReadFile(const std::string& path, size_t most_bytes = 4096);
std::optional<std::string> ReadLink(const std::string& path);
std::optional<std::string> RealPath(const std::string& path);
bool Exists(const std::string& path);
// False with errno set. Where the file system can, it checks and renames in one step.
bool RenameToFreeName(int parent, const std::string& from, const std::string& to);
// Without "." and "..". Empty if the directory cannot be read.
std::vector<std::string> ListAt(int directory, const std::string& path);
inline std::vector<std::string> List(const std::string& path) { return ListAt(AT_FDCWD, path); }

// The path must have a slash.
std::string ParentOf(std::string_view path);
std::string LeafOf(std::string_view path);
std::string PathIn(std::string_view directory, std::string_view leaf);
// Without repeated slashes, a final slash, or "." parts. The path must be absolute.
std::string TidyPath(std::string_view path);
// Whether `inner` is that directory or lies in it, by the paths alone.
bool IsAtOrAbove(std::string_view directory, std::string_view inner);
// The path under which /proc shows one of our own descriptors.
std::string ProcPath(int fd);

// To grow a file past this raises SIGXFSZ.
uint64_t FileSizeLimit();
// Grows the file and reserves its pages. Returns 0 or an errno, and never raises SIGXFSZ.
int Allocate(int fd, uint64_t bytes);
// Reserves pages without growing the file, as far as it can. It never raises SIGXFSZ either.
void ReserveRoom(int fd, uint64_t offset, uint64_t bytes);

}  // namespace shmwarden
