#include "libclient/locks/stamped_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "common/kinds/whole_file.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"

namespace shmwarden {
namespace {

// Other users must be able to see whose it is, and to probe its lock.
constexpr unsigned kReadableByAll = 0644;

SystemTime WhenWritten(const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  return facts ? ToSystemTime(facts->stx_mtime) : SystemTime();
}

KernelLock LockNewFile(int fd, Reach reach) {
  const Session no_fork;
  // Another thread's fork may have `fd` already, so the lock goes on a descriptor of its own.
  Fd file = Open(ProcPath(fd), O_RDONLY);
  if (!file) file = Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!file || LockAlone(file) != LockOutcome::kTaken) return {};
  return {std::move(file), reach};
}

}  // namespace

Status StampedFile::Fill(int fd, LockStamp& stamp, Reach reach) {
  if (fchmod(fd, kReadableByAll | kNeverAgedOut) != 0) fchmod(fd, kReadableByAll);
  lock_ = LockNewFile(fd, reach);
  if (const auto facts = lock_ ? StatAt(fd, "") : std::nullopt)
    stamp.locked_on = InodeOf(*facts).first;
  return WriteWhole(fd, ToText(stamp)) ? Status() : SystemError("cannot write the lock's stamp");
}

Result<StampedFile> StampedFile::Create(const std::string& path, LockStamp stamp, Reach reach) {
  SHMWARDEN_CHECK(path.starts_with('/'));
  StampedFile made;
  made.path_ = path;
  OpenObject file{{Kind::kFile, path}};
  const Claim claim{{Lifetime::kCreator}};
  TrackedCreate guard(file, claim);
  const auto fill = [&](int fd) { return made.Fill(fd, stamp, reach); };
  SHMWARDEN_TRY(CreateWhole(file, path, kReadableByAll, fill, guard));
  made.identity_ = file.identity;
  if (MayRepeat(file.fd.get(), file.identity.scheme)) {
    made.stamp_ = ParseLockStamp(ToText(stamp));
    made.written_ = WhenWritten(path);
  }
  file.fd = {};
  if (!stamp.is_ticket()) made.lock_.OutlastExec(path);
  return made;
}

Status StampedFile::BecomeSlot(const std::string& path) {
  // A file that someone has put in the ticket's place must not pass for our slot.
  if (MayIdentityRepeat() ||
      !IdentifyAt(AT_FDCWD, path_.c_str(), identity_.scheme).Shows(identity_))
    return SystemError("cannot be sure of " + Quoted(path_), ESTALE);
  OpenObject slot{{Kind::kFile, path}, identity_};
  const Claim claim{{Lifetime::kCreator}};
  SHMWARDEN_TRY(TrackedCreate(slot, claim).GiveName([&] {
    return renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0;
  }));
  ReportGone({Kind::kFile, std::exchange(path_, path)}, identity_);
  lock_.OutlastExec(path_);
  return {};
}

bool StampedFile::HasBeenReplaced() const {
  if (!MayIdentityRepeat()) return false;
  const std::optional<LockHolder> holder = ReadHolder(path_);
  // If the name is free now, what has it by the time of an unlink is another's.
  if (!holder) return errno == ENOENT;
  // A program with no descriptor to spare cannot read the stamp, and must still be able to let go.
  return holder->identity.known() ? holder->stamp != stamp_ : WhenWritten(path_) != written_;
}

Fd StampedFile::Pin() const {
  return MayIdentityRepeat() ? Open(path_, O_PATH | O_NOFOLLOW) : Fd();
}

Status StampedFile::Remove() {
  const Fd pin = Pin();
  const bool is_replaced = HasBeenReplaced();
  Status removed = is_replaced ? Status() : RemoveTracked({Kind::kFile, path_}, identity_);
  // Only now, or another could break the file and put its own there before our unlink.
  lock_.Unlock();
  if (!is_replaced && !removed.Is(ENOENT)) return removed;
  return Error{kNotFound, Concat("someone removed ", Quoted(path_), " while it was held")};
}

void StampedFile::RemoveInFork() {
  const Fd pin = Pin();
  if (!HasBeenReplaced()) UnlinkIfSame(AT_FDCWD, path_.c_str(), identity_);
  lock_.Unlock();
}

}  // namespace shmwarden
