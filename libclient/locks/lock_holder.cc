#include "libclient/locks/lock_holder.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

std::optional<LockStamp> ReadStamp(const Fd& file) {
  return ParseLockStamp(ReadAll(file.get(), 4096).value_or(""));
}

LockStamp Whereabouts() {
  utsname system{};
  uname(&system);
  const std::string machine = ReadFile("/etc/machine-id", 64).value_or("");
  return {Printable(system.nodename), Printable(machine.substr(0, machine.find('\n'))), BootId(),
          NamespaceId("pid"), NamespaceId("time")};
}

LockHolder::State Judge(const LockStamp& theirs) {
  const LockStamp ours = Whereabouts();
  if (theirs.host != ours.host || theirs.machine != ours.machine || theirs.boot.empty() ||
      ours.boot.empty()) {
    return LockHolder::kCannotTell;
  }
  if (theirs.boot != ours.boot) return LockHolder::kDead;
  if (theirs.pid_namespace != ours.pid_namespace || theirs.time_namespace != ours.time_namespace) {
    return LockHolder::kCannotTell;
  }
  return HasEnded(theirs.process) ? LockHolder::kDead : LockHolder::kAlive;
}

}  // namespace

LockStamp OwnStamp() {
  LockStamp stamp = Whereabouts();
  stamp.process = SelfKey();
  stamp.command = CommandOf(stamp.process.pid);
  return stamp;
}

std::optional<LockHolder> ReadHolder(const std::string& path) {
  const Fd file = Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (!file && errno == ENOENT) return std::nullopt;
  const auto facts = file ? StatAt(file.get(), "") : StatAt(AT_FDCWD, path.c_str());
  if (!facts) return std::nullopt;
  LockHolder holder{.path = path, .uid = facts->stx_uid};
  if (!file || !S_ISREG(facts->stx_mode)) return holder;
  holder.identity = IdentityOf(file.get());
  holder.stamp = ReadStamp(file);
  if (holder.stamp) holder.state = Judge(*holder.stamp);
  return holder;
}

std::string Describe(const LockHolder& holder) {
  const std::string file = Quoted(holder.path);
  if (!holder.stamp) {
    return Concat(file, " belongs to uid ", holder.uid,
                  " and has no stamp; remove it if its program has gone");
  }
  std::string held = Concat(file, " is held by process ", holder.stamp->process.pid, " (",
                            Printable(holder.stamp->command), ')');
  if (holder.state == LockHolder::kAlive) return held;
  if (holder.state == LockHolder::kDead) {
    return Concat(held, ", which has ended; uid ", holder.uid, " can remove it");
  }
  return Concat(held, " on ", Printable(holder.stamp->host),
                ", out of sight from here; remove it if that process has gone");
}

bool Break(const LockHolder& holder) {
  Fd file = Open(holder.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  // The tracker takes this lock too. Under it, the name can only lose this file through us.
  if (file && IdentityOf(file.get()) == holder.identity && LockAlone(file) == LockOutcome::kTaken) {
    // Where identities repeat, only the stamp tells it from a live holder's file.
    if (ReadStamp(file) == holder.stamp)
      UnlinkIfSame(AT_FDCWD, holder.path.c_str(), holder.identity);
    UnlockFile(file.get());
  }
  return IdentifyAt(AT_FDCWD, holder.path.c_str(), holder.identity.scheme)
      .RulesOut(holder.identity);
}

}  // namespace shmwarden
