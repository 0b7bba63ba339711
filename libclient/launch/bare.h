// For code that may run after a vfork or in a signal handler, and inside the very functions of the
// C library that it would otherwise call. It allocates nothing, and makes its own system calls.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace shmwarden::bare {

class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

 private:
  int saved_ = errno;
};

class File {
 public:
  File(int directory, const char* path, int flags)
      : fd_(static_cast<int>(syscall(SYS_openat, directory, path, flags | O_CLOEXEC))) {}
  ~File() {
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int get() const { return fd_; }
  // Returns how many bytes it has read.
  size_t Read(void* into, size_t bytes, uint64_t offset) const {
    const long got = syscall(SYS_pread64, fd_, into, bytes, offset);
    return got > 0 ? static_cast<size_t>(got) : 0;
  }

 private:
  int fd_;
};

// It follows links. An empty path stands for `directory` itself.
inline bool Stat(int directory, const char* path, struct stat& facts) {
  return syscall(SYS_newfstatat, directory, path, &facts, AT_EMPTY_PATH) == 0;
}

// The value, if that entry of an environment has that name. It reads no more than it must.
inline const char* ValueOf(const char* entry, const char* name) {
  for (; *name != '\0'; ++entry, ++name) {
    if (*entry != *name) return nullptr;
  }
  return *entry == '=' ? entry + 1 : nullptr;
}

// As getenv.
inline const char* Find(char* const* environment, const char* name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = ValueOf(*environment, name)) return value;
  }
  return nullptr;
}

// Takes the first part off `list`. Unlike substr, this needs no C++ runtime.
constexpr std::string_view TakePart(std::string_view& list, std::string_view separators) {
  size_t length = 0;
  while (length < list.size() && separators.find(list[length]) == std::string_view::npos) ++length;
  const std::string_view part(list.data(), length);
  list.remove_prefix(length < list.size() ? length + 1 : length);
  return part;
}

// Returns the end of what it has written, where it has put a NUL.
template <typename... Texts>
char* Write(char* out, Texts... texts) {
  for (const std::string_view text : {std::string_view(texts)...}) {
    for (const char letter : text) *out++ = letter;
  }
  *out = '\0';
  return out;
}

inline std::array<char, 32> ProcPath(int fd) {
  std::array<char, 32> path;
  *std::to_chars(Write(path.data(), "/proc/self/fd/"), &path.back(), fd).ptr = '\0';
  return path;
}

}  // namespace shmwarden::bare
