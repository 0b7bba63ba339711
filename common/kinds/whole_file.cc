#include "common/kinds/whole_file.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

// Where the file system has no nameless files, such as NFS, a hidden name stands in.
class Draft {
 public:
  Draft(const std::string& path, unsigned mode) {
    static const bool kCanLinkByDescriptor = Exists("/proc/self/fd");
    if (kCanLinkByDescriptor) file = Open(ParentOf(path), O_TMPFILE | O_RDWR, mode);
    if (file || (kCanLinkByDescriptor && errno != EOPNOTSUPP && errno != EISDIR)) return;
    hidden_ = Concat(ParentOf(path), "/.shmwarden-draft-", getpid(), '-', Nanoseconds(SystemNow()));
    file = Open(hidden_, O_CREAT | O_EXCL | O_RDWR, mode);
    if (!file) hidden_.clear();
  }
  ~Draft() {
    if (!hidden_.empty()) unlink(hidden_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  bool LinkTo(const std::string& path) const {
    if (hidden_.empty()) return LinkNameless(file.get(), path.c_str());
    return linkat(AT_FDCWD, hidden_.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  Fd file;

 private:
  std::string hidden_;
};

Status Reserve(const OpenObject& opened, const std::string& path, int fd, uint64_t bytes,
               CreateGuard& guard) {
  struct statvfs space {};
  const auto fits = [&] {
    return fstatvfs(fd, &space) != 0 || space.f_blocks == 0 ||
           bytes <= space.f_bfree * space.f_frsize;
  };
  if (!fits()) guard.MakeRoom();
  const int failure = fits() ? Allocate(fd, bytes) : ENOSPC;
  if (failure != ENOSPC) return failure == 0 ? Status() : opened.Cannot("create", failure);
  // What it did get is given back first, so that the message has the true sizes.
  (void)!ftruncate(fd, 0);
  fits();
  return Error{SystemCode(ENOSPC), Concat("cannot reserve ", HumanBytes(bytes), " for ",
                                          Describe(opened.object), ": ", Printable(ParentOf(path)),
                                          " has ", HumanBytes(space.f_bavail * space.f_frsize),
                                          " free of ", HumanBytes(space.f_blocks * space.f_frsize),
                                          "; `shmwarden du` shows what fills it")};
}

}  // namespace

bool LinkNameless(int fd, const char* path) {
  // Quicker than the way through /proc, but privileged before Linux 6.10.
  if (linkat(fd, "", AT_FDCWD, path, AT_EMPTY_PATH) == 0) return true;
  return errno != EEXIST &&
         linkat(AT_FDCWD, ProcPath(fd).c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

Status CreateWhole(OpenObject& opened, const std::string& path, unsigned mode,
                   const std::function<Status(int)>& fill, CreateGuard& guard) {
  Draft draft(path, mode);
  if (!draft.file) return opened.Cannot("create");
  SHMWARDEN_TRY(fill(draft.file.get()));
  opened.identity = IdentityOf(draft.file.get());
  SHMWARDEN_TRY(guard.GiveName([&] { return draft.LinkTo(path); }));
  opened.fd = std::move(draft.file);
  return {};
}

Status CreateReserved(OpenObject& opened, const std::string& path, const OpenOptions& options,
                      CreateGuard& guard) {
  // First, since the object in the way may also be what takes up the room.
  if (Exists(path) && !guard.ClearName()) return opened.Cannot("create", EEXIST);
  const auto fill = [&](int fd) { return Reserve(opened, path, fd, options.size, guard); };
  return CreateWhole(opened, path, options.mode, fill, guard);
}

}  // namespace shmwarden
