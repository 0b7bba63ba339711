#include "tracker/stage/copier.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "tracker/stage/source.h"

namespace shmwarden {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

class Copier {
 public:
  Copier(const std::string& draft, const std::function<Status(uint64_t)>& progress)
      : draft_(draft), progress_(progress) {}

  Status Copy(const SourceEntry& entry) {
    SHMWARDEN_TRY(progress_(copied_));
    const std::string target = Concat(draft_, entry.inner);
    if (S_ISREG(entry.facts.stx_mode)) return CopyFile(entry, target);
    bool is_done = true;
    if (entry.link) {
      is_done = symlink(entry.link->c_str(), target.c_str()) == 0;
    } else if (S_ISDIR(entry.facts.stx_mode) && !entry.inner.empty()) {
      is_done = mkdir(target.c_str(), S_IRWXU) == 0 &&
                chmod(target.c_str(), (entry.facts.stx_mode & ACCESSPERMS) | S_IRWXU) == 0;
    }
    return is_done ? Status() : CannotCopy(entry);
  }

 private:
  static Error CannotCopy(const SourceEntry& entry) {
    return SystemError("cannot copy " + Quoted(entry.path));
  }

  // The top is private, since it may have been the directories above the source that kept others
  // out.
  static mode_t ModeFor(const SourceEntry& entry) {
    const mode_t mode = entry.facts.stx_mode | S_IRUSR;
    return entry.inner.empty() ? (mode & S_IRWXU) | kNeverAgedOut : mode & ACCESSPERMS;
  }

  Status CopyFile(const SourceEntry& entry, const std::string& target) {
    if (entry.may_repeat) {
      const auto [first, is_first] = first_copies_.emplace(InodeOf(entry.facts), target);
      if (!is_first && link(first->second.c_str(), target.c_str()) == 0) return {};
    }
    const Fd from = Open(entry.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!from) return CannotCopy(entry);
    const Fd to =
        Open(target, O_WRONLY | O_NOFOLLOW | (entry.inner.empty() ? 0 : O_CREAT | O_EXCL));
    if (!to) return CannotCopy(entry);
    const uint64_t size = entry.facts.stx_size;
    SHMWARDEN_TRY(ForEachExtent(from.get(), size, [&](uint64_t start, uint64_t end) {
      return CopyRange(entry, from, to, start, end);
    }));
    const timespec written{entry.facts.stx_mtime.tv_sec, entry.facts.stx_mtime.tv_nsec};
    const std::array times{timespec{.tv_nsec = UTIME_NOW}, written};
    const bool is_done = ftruncate(to.get(), static_cast<off_t>(size)) == 0 &&
                         fchmod(to.get(), ModeFor(entry)) == 0 &&
                         futimens(to.get(), times.data()) == 0;
    return is_done ? Status() : CannotCopy(entry);
  }

  Status CopyRange(const SourceEntry& entry, const Fd& from, const Fd& to, uint64_t next,
                   uint64_t end) {
    while (next < end) {
      const auto offset = static_cast<off_t>(next);
      const ssize_t got =
          pread(from.get(), buffer_.data(), std::min<uint64_t>(end - next, kChunkBytes), offset);
      if (got == 0) return Error{SystemCode(EAGAIN), Quoted(entry.path) + " has become shorter"};
      const ssize_t put =
          got < 0 ? -1 : pwrite(to.get(), buffer_.data(), static_cast<size_t>(got), offset);
      if (put <= 0) return CannotCopy(entry);
      next += static_cast<uint64_t>(put);
      SHMWARDEN_TRY(progress_(copied_ += static_cast<uint64_t>(put)));
    }
    return {};
  }

  const std::string& draft_;
  const std::function<Status(uint64_t)>& progress_;
  std::vector<char> buffer_ = std::vector<char>(kChunkBytes);
  std::map<Inode, std::string> first_copies_;
  uint64_t copied_ = 0;
};

}  // namespace

Status CopySource(const std::string& source, const std::string& draft,
                  const std::function<Status(uint64_t)>& progress) {
  Copier copier(draft, progress);
  return WalkSource(source, [&](const SourceEntry& entry) { return copier.Copy(entry); });
}

}  // namespace shmwarden
