#include "common/sys/fd.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/base/text.h"
#include "common/sys/file_facts.h"
#include "common/sys/new_calls.h"

namespace shmwarden {

Fd::~Fd() {
  if (fd_ < 0) return;
  const int saved = errno;
  close(fd_);
  errno = saved;
}

Mapping::Mapping(int fd, size_t bytes, int protection) : bytes_(bytes) {
  void* address = mmap(nullptr, bytes, protection, MAP_SHARED, fd, 0);
  if (address != MAP_FAILED) address_ = static_cast<char*>(address);
}

Mapping::~Mapping() {
  if (address_ != nullptr) munmap(address_, bytes_);
}

Error SystemError(std::string_view what, int number) {
  std::array<char, 128> buffer{};
  return {SystemCode(number), Concat(what, ": ", strerror_r(number, buffer.data(), buffer.size()))};
}

Fd OpenAt(int directory, const std::string& path, int flags, unsigned mode) {
  return Fd(static_cast<int>(
      TEMP_FAILURE_RETRY(openat(directory, path.c_str(), flags | O_CLOEXEC, mode))));
}

Fd ReopenAsOwner(int fd, int access) {
  struct stat facts {};
  const std::string path = ProcPath(fd);
  const bool is_regular = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode);
  Fd file = is_regular ? Open(path, access | O_NONBLOCK) : Fd();
  if (file || (is_regular && errno != EACCES)) return file;
  const mode_t right = access == O_RDONLY ? S_IRUSR : S_IRUSR | S_IWUSR;
  if (!is_regular || chmod(path.c_str(), facts.st_mode | right) != 0) {
    errno = EACCES;
    return {};
  }
  file = Open(path, access | O_NONBLOCK);
  chmod(path.c_str(), facts.st_mode);
  return file;
}

Fd CopyForExec(int fd) {
  constexpr int kFirstInherited = 20;
  return Fd(fcntl(fd, F_DUPFD, kFirstInherited));
}

void CloseAllButStandardStreams() {
  if (syscall(kCloseRangeCall, STDERR_FILENO + 1, ~0U, 0) == 0) return;
  for (const std::string& name : List("/proc/self/fd")) {
    if (const int fd = ParseNumber<int>(name).value_or(0); fd > STDERR_FILENO) close(fd);
  }
}

bool WriteWhole(int fd, std::string_view text) {
  const bool may_grow = text.size() <= FileSizeLimit();
  errno = may_grow ? ENOSPC : EFBIG;  // A short write sets none.
  return may_grow && write(fd, text.data(), text.size()) == static_cast<ssize_t>(text.size());
}

std::optional<std::string> ReadAll(int fd, size_t most_bytes) {
  std::string content;
  std::array<char, 4096> chunk;
  while (content.size() < most_bytes) {
    const size_t wanted = std::min(chunk.size(), most_bytes - content.size());
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk.data(), wanted));
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    content.append(chunk.data(), static_cast<size_t>(got));
  }
  return content;
}

std::optional<std::string> ReadFile(const std::string& path, size_t most_bytes) {
  const Fd file = Open(path, O_RDONLY);
  return file ? ReadAll(file.get(), most_bytes) : std::nullopt;
}

std::optional<std::string> ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string(target.data(), static_cast<size_t>(length));
}

std::optional<std::string> RealPath(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  if (realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

bool Exists(const std::string& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0;
}

bool RenameToFreeName(int parent, const std::string& from, const std::string& to) {
  if (renameat2(parent, from.c_str(), parent, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EINVAL) return false;
  // This file system, NFS for one, has no such flag.
  if (!StatAt(parent, to.c_str())) return renameat(parent, from.c_str(), parent, to.c_str()) == 0;
  errno = EEXIST;
  return false;
}

std::vector<std::string> ListAt(int directory, const std::string& path) {
  std::vector<std::string> names;
  Fd fd = OpenAt(directory, path, O_RDONLY | O_DIRECTORY);
  DIR* stream = fd ? fdopendir(fd.get()) : nullptr;
  if (stream == nullptr) return names;
  fd.Release();
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(stream);
  return names;
}

std::string ParentOf(std::string_view path) {
  SHMWARDEN_CHECK(path.find('/') != std::string_view::npos);
  return std::string(path.substr(0, std::max<size_t>(path.rfind('/'), 1)));
}

std::string LeafOf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string PathIn(std::string_view directory, std::string_view leaf) {
  return Concat(directory == "/" ? "" : directory, '/', leaf);
}

std::string TidyPath(std::string_view path) {
  SHMWARDEN_CHECK(path.starts_with('/'));
  std::string tidy;
  for (const std::string_view part : Split(path, '/')) {
    if (!part.empty() && part != ".") tidy.append(1, '/').append(part);
  }
  return tidy.empty() ? "/" : tidy;
}

bool IsAtOrAbove(std::string_view directory, std::string_view inner) {
  if (!inner.starts_with(directory)) return false;
  return directory == "/" || inner.size() == directory.size() || inner[directory.size()] == '/';
}

std::string ProcPath(int fd) { return Concat("/proc/self/fd/", fd); }

uint64_t FileSizeLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

int Allocate(int fd, uint64_t bytes) {
  if (bytes > FileSizeLimit() || bytes > INT64_MAX) return EFBIG;
  // On tmpfs a signal undoes the whole call, so a large file is done in steps.
  constexpr uint64_t kStep = uint64_t{4} << 20;
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t step = std::min(kStep, bytes - done);
    const int failure = posix_fallocate(fd, static_cast<off_t>(done), static_cast<off_t>(step));
    if (failure != 0 && failure != EINTR) return failure;
    if (failure == 0) done += step;
  }
  return 0;
}

void ReserveRoom(int fd, uint64_t offset, uint64_t bytes) {
  const uint64_t limit = FileSizeLimit();
  if (offset >= limit) return;
  fallocate(fd, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(std::min(bytes, limit - offset)));
}

}  // namespace shmwarden
