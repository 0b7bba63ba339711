#include "common/kinds/whole_file.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

// The file before it has its name. Where there are no nameless files, as on NFS, a hidden name
// stands in. That is on record too, since a kill would leave it behind at the object's full size.
class Draft {
 public:
  explicit Draft(CreateGuard& guard) : guard_(guard) {}
  // Only an exception leaves this to do, and the tracker finds out by itself.
  ~Draft() {
    if (!hidden_path_.empty()) unlink(hidden_path_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Returns 0 or an errno.
  int Make(const std::string& directory, unsigned mode) {
    static const bool kCanLinkByDescriptor = Exists("/proc/self/fd");
    if (kCanLinkByDescriptor) file = Open(directory, O_TMPFILE | O_RDWR, mode);
    if (file) return 0;
    std::string path =
        PathIn(directory, Concat(".shmwarden-draft-", getpid(), '-', Nanoseconds(SystemNow())));
    hidden_.object = NameOfPath(path);
    int failure = 0;
    (void)guard_.MakeDraft(hidden_, [&] {
      file = Open(path, O_CREAT | O_EXCL | O_RDWR, mode);
      failure = file ? 0 : errno;
      if (!file) return false;
      hidden_path_ = std::move(path);
      hidden_.identity = IdentityOf(file.get());
      return true;
    });
    return failure;
  }

  bool LinkTo(const std::string& path) const {
    if (hidden_path_.empty()) return LinkNameless(file.get(), path.c_str());
    return linkat(AT_FDCWD, hidden_path_.c_str(), AT_FDCWD, path.c_str(), 0) == 0;
  }

  void DropHiddenName() {
    if (hidden_path_.empty()) return;
    unlink(std::exchange(hidden_path_, {}).c_str());
    guard_.ForgetDraft(hidden_);
  }

  Fd file;

 private:
  CreateGuard& guard_;
  OpenObject hidden_;
  std::string hidden_path_;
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
  Draft draft(guard);
  if (const int failure = draft.Make(ParentOf(path), mode)) return opened.Cannot("create", failure);
  Status status = fill(draft.file.get());
  if (status.ok()) {
    opened.identity = IdentityOf(draft.file.get());
    status = guard.GiveName([&] { return draft.LinkTo(path); });
  }
  draft.DropHiddenName();
  if (status.ok()) opened.fd = std::move(draft.file);
  return status;
}

Status CreateReserved(OpenObject& opened, const std::string& path, const OpenOptions& options,
                      CreateGuard& guard) {
  // First, since the object in the way may also be what takes up the room.
  if (Exists(path) && !guard.ClearName()) return opened.Cannot("create", EEXIST);
  const auto fill = [&](int fd) {
    if (!options.UndoUmask(fd)) return Status(opened.Cannot("set the mode of"));
    return Reserve(opened, path, fd, options.size, guard);
  };
  return CreateWhole(opened, path, options.mode, fill, guard);
}

}  // namespace shmwarden
