#include "libclient/locks/lock_holder.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "libclient/locks/kernel_lock.h"

namespace shmwarden {
namespace {

constexpr std::string_view kHeirNotePrefix = ".shmwarden-heir-";
constexpr size_t kMostStampBytes = 65536;

std::optional<LockStamp> ReadStamp(const Fd& file) {
  return ParseLockStamp(ReadAll(file.get(), kMostStampBytes).value_or(""));
}

// There are two witnesses, the process and the kernel's lock, and either is enough to show life.
void Judge(LockHolder& holder, const LockStamp& self, int file, uint64_t device) {
  const LockStamp& theirs = *holder.stamp;
  if (theirs.boot.empty() || self.boot.empty()) return;
  const bool is_this_host = theirs.host == self.host && theirs.machine == self.machine;
  const bool is_this_boot = theirs.boot == self.boot;
  // A container has a host name of its own, so here the boot alone says that the kernel is ours.
  const bool lock_can_tell = is_this_boot && theirs.locked_on == device;
  if (!is_this_host && !lock_can_tell) return;
  holder.is_in_sight = is_this_boot && theirs.pid_namespace == self.pid_namespace &&
                       theirs.time_namespace == self.time_namespace;
  if (holder.is_in_sight && !HasEnded(theirs.process)) {
    holder.state = LockHolder::kAlive;
  } else if (holder.is_in_sight || !is_this_boot) {
    const bool is_locked = ProbeKernelLocks(file) == LockState::kHeld;
    holder.state = is_locked ? LockHolder::kOutlived : LockHolder::kDead;
  } else if (lock_can_tell) {
    const LockState lock = ProbeKernelLocks(file);
    if (lock == LockState::kHeld) holder.state = LockHolder::kAlive;
    if (lock == LockState::kFree) holder.state = LockHolder::kDead;
  }
}

// `file` is left open.
std::optional<LockHolder> ReadOneFile(const std::string& path, const LockStamp& self, Fd& file) {
  file = OpenToLook(path);
  if (!file && errno == ENOENT) return std::nullopt;
  const auto facts = file ? StatAt(file.get(), "") : StatAt(AT_FDCWD, path.c_str());
  if (!facts) return std::nullopt;
  LockHolder holder{.path = path, .uid = facts->stx_uid, .written = ToSystemTime(facts->stx_mtime)};
  if (!file || !S_ISREG(facts->stx_mode)) return holder;
  holder.identity = IdentityOf(file.get());
  holder.stamp = ReadStamp(file);
  if (holder.stamp) Judge(holder, self, file.get(), InodeOf(*facts).first);
  return holder;
}

void LookForHeir(LockHolder& holder, const LockStamp& self) {
  for (int number = 0; number < kHeirNotes; ++number) {
    Fd note;
    std::optional<LockHolder> heir = ReadOneFile(HeirNotePath(holder.path, number), self, note);
    if (!heir || !heir->is_at_work()) continue;
    heir->is_heir = true;
    heir->path = holder.path;
    heir->identity = holder.identity;
    holder = std::move(*heir);
    return;
  }
}

}  // namespace

LockStamp OwnStamp() {
  utsname system{};
  uname(&system);
  const std::string machine = ReadFile("/etc/machine-id", 64).value_or("");
  const ProcessKey process = SelfKey();
  return {Printable(system.nodename),
          Printable(machine.substr(0, machine.find('\n'))),
          BootId(),
          NamespaceId("pid"),
          NamespaceId("time"),
          process,
          CommandOf(process.pid)};
}

std::optional<LockHolder> ReadHolder(const std::string& path, const LockStamp& self) {
  Fd file;
  std::optional<LockHolder> holder = ReadOneFile(path, self, file);
  if (!holder || holder->state == LockHolder::kCannotTell || IsTicket(LeafOf(path))) return holder;
  // An heir that has called exec may have lost its kernel locks, so a dead holder can have one too.
  if (holder->state != LockHolder::kAlive || !holder->is_in_sight) LookForHeir(*holder, self);
  if (holder->is_in_sight && holder->stamp->process == self.process)
    KernelLock::CloseOwnFile(std::move(file));
  return holder;
}

std::string Describe(const LockHolder& holder) {
  const std::string file = Quoted(holder.path);
  if (!holder.stamp) {
    return Concat(file, " belongs to uid ", holder.uid,
                  " and has no stamp; remove it if its program has gone");
  }
  const std::string held = Concat(file, " is held by process ", holder.stamp->process.pid, " (",
                                  Printable(holder.stamp->command), ')');
  const std::string host = Printable(holder.stamp->host);
  switch (holder.state) {
    case LockHolder::kAlive:
      return holder.is_in_sight ? held : Concat(held, " of another container, on ", host);
    case LockHolder::kOutlived:
      return Concat(held, ", which has ended; its children run on");
    case LockHolder::kDead:
      return Concat(held, ", which has ended; uid ", holder.uid, " can remove it");
    case LockHolder::kCannotTell:
      break;
  }
  return Concat(held, " on ", host, ", out of sight from here; remove it if that process has gone");
}

Breaking TryToBreak(const LockHolder& holder, Fd* locked) {
  SHMWARDEN_CHECK(holder.state == LockHolder::kDead);
  const char* path = holder.path.c_str();
  Fd file = OpenToLook(holder.path);
  // The tracker takes this lock too. Under it, the name can only lose this file through us.
  if (file && IdentityOf(file.get()) == holder.identity && LockAlone(file) == LockOutcome::kTaken) {
    // Where identities repeat, only the stamp tells it from a live holder's file. And an heir may
    // have come since we looked, and lost its flock in an exec.
    const bool is_stale = ReadStamp(file) == holder.stamp && !HasRecordLock(file.get());
    const bool is_protected =
        is_stale && UnlinkIfSame(AT_FDCWD, path, holder.identity) == Unlinked::kFailed &&
        errno == EPERM && IdentifyAt(AT_FDCWD, path, holder.identity.scheme).Shows(holder.identity);
    if (is_protected && locked != nullptr) {
      *locked = std::move(file);
    } else {
      UnlockFile(file.get());
    }
    if (is_protected) return Breaking::kProtected;
  }
  const bool is_gone = IdentifyAt(AT_FDCWD, path, holder.identity.scheme).RulesOut(holder.identity);
  return is_gone ? Breaking::kGone : Breaking::kFailed;
}

std::string HeirNotePath(const std::string& path, int number) {
  return PathIn(ParentOf(path), Concat(kHeirNotePrefix, Hex(Hash(LeafOf(path))), '-', number));
}

bool IsHeirNote(std::string_view leaf) { return leaf.starts_with(kHeirNotePrefix); }

}  // namespace shmwarden
