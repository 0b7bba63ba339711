// The creates that fill a nameless file first, and then link it into place.
#include <semaphore.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"
#include "schema/names.h"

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
    // Quicker than the way through /proc, but privileged before Linux 6.10.
    if (hidden_.empty()) {
      if (linkat(file.get(), "", AT_FDCWD, path.c_str(), AT_EMPTY_PATH) == 0) return true;
      if (errno == EEXIST) return false;
    }
    const std::string source = hidden_.empty() ? ProcPath(file.get()) : hidden_;
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  Fd file;

 private:
  std::string hidden_;
};

Status Reserve(const Claim& claim, int fd, uint64_t bytes) {
  struct statvfs room {};
  const auto fits = [&] {
    return fstatvfs(fd, &room) != 0 || room.f_blocks == 0 || bytes <= room.f_bfree * room.f_frsize;
  };
  if (!fits()) (void)Session()->Ask({.message = {.op = Op::kSweep}});
  const int failure = fits() ? Allocate(fd, bytes) : ENOSPC;
  if (failure != ENOSPC) return failure == 0 ? Status() : Cannot("create", claim, failure);
  (void)!ftruncate(fd, 0);
  fits();
  return Error{
      SystemCode(ENOSPC),
      Concat("cannot reserve ", HumanBytes(bytes), " for ", Describe(claim.kind, claim.name), ": ",
             Printable(ParentOf(PathOf(claim.kind, claim.name))), " has ",
             HumanBytes(room.f_bavail * room.f_frsize), " free of ",
             HumanBytes(room.f_blocks * room.f_frsize), "; `shmwarden du` shows what fills it")};
}

}  // namespace

Result<Fd> CreateFilled(const Claim& claim, unsigned mode, const std::function<Status(int)>& fill) {
  const std::string path = PathOf(claim.kind, claim.name);
  Draft draft(path, mode);
  if (!draft.file) return Cannot("create", claim);
  SHMWARDEN_TRY(fill(draft.file.get()));
  SHMWARDEN_TRY(
      CreateByNaming(claim, IdentityOf(draft.file.get()), [&] { return draft.LinkTo(path); }));
  return std::move(draft.file);
}

Result<Fd> CreateReserved(const Claim& claim, uint64_t bytes) {
  // First, since the object in the way may also be what takes up the room.
  if (Exists(PathOf(claim.kind, claim.name)) && !Settle(claim.kind, claim.name)) {
    return Cannot("create", claim, EEXIST);
  }
  return CreateFilled(claim, 0600, [&](int fd) { return Reserve(claim, fd, bytes); });
}

Status CreateSemaphore(const Claim& claim, unsigned mode, unsigned value) {
  sem_t semaphore{};
  if (sem_init(&semaphore, 1, value) != 0) return Cannot("create", claim);
  const auto create = [&] {
    return CreateFilled(claim, mode,
                        [&](int fd) {
                          const bool whole =
                              write(fd, &semaphore, sizeof semaphore) == sizeof semaphore;
                          return whole ? Status() : Cannot("create", claim);
                        })
        .status();
  };
  const Status status = create();
  return status.Is(EEXIST) && Settle(claim.kind, claim.name) ? create() : status;
}

}  // namespace shmwarden
