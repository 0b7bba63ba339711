// The kind file: a regular file at any path, such as a lock file. One that was seen being made can
// also be special: a FIFO, a symbolic link or a socket.
#include <unistd.h>

#include "common/kinds/file_system_kind.h"
#include "common/sys/file_lock.h"
#include "common/sys/process_scan.h"

namespace shmwarden {
namespace {

bool IsSpecial(const std::optional<struct statx>& facts) {
  return facts &&
         (S_ISFIFO(facts->stx_mode) || S_ISLNK(facts->stx_mode) || S_ISSOCK(facts->stx_mode));
}

Removal RemoveSpecial(int parent, const std::string& leaf, const Identity& identity, uid_t user) {
  if (user != geteuid()) {
    const bool is_another = IdentifyAt(parent, leaf.c_str(), identity.scheme).RulesOut(identity);
    return is_another ? Removal() : Removal::NotOurs(user);
  }
  const Unlinked unlinked = UnlinkIfSame(parent, leaf.c_str(), identity);
  if (unlinked == Unlinked::kFailed) return Removal::Failed("unlink");
  return {unlinked == Unlinked::kDone ? Removal::kRemoved : Removal::kNotThere};
}

class FileKind final : public FileSystemKind {
 public:
  constexpr FileKind()
      : FileSystemKind(Kind::kFile, {.word = "file", .named_by_path = true, .heeds_locks = true}) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePath(name);
  }

  // A file at the top of /dev/shm is a segment or a semaphore.
  ObjectKey KeyOf(std::string_view name) const override {
    const size_t slash = name.rfind('/');
    if (name.substr(0, slash) == kShmDirectory) return ShmOps().KeyOf(name.substr(slash));
    return {kind, name};
  }

  Result<ObjectFacts> InspectSeen(const std::string& name, Identity::Scheme scheme) const override {
    const Lookup lookup = Identify(name, scheme);
    const auto facts = StatAt(AT_FDCWD, name.c_str());
    if (lookup.presence != Lookup::kPresent || !IsSpecial(facts)) return Inspect(name, scheme);
    return ObjectFacts{.identity = lookup.identity,
                       .uid = facts->stx_uid,
                       .born = BirthOf(*facts),
                       .first_trace = FirstTraceOf(*facts),
                       .changed = ToSystemTime(facts->stx_mtime)};
  }

  Use ProbeUse(const std::string& name) const override {
    const auto facts = StatAt(AT_FDCWD, name.c_str());
    if (!IsSpecial(facts)) return FileSystemKind::ProbeUse(name);
    if (S_ISSOCK(facts->stx_mode)) return ProbeSocket(AT_FDCWD, name);
    if (S_ISLNK(facts->stx_mode)) return Use::kUnused;
    // To open a FIFO would disturb those who use it.
    return FindUsers(name).empty() ? Use::kNoneVisible : Use::kInUse;
  }

  Use ProbeLocks(const std::string& name, Duration grace) const override {
    return ProbeFileLocks(AT_FDCWD, name, grace);
  }

 private:
  std::string Path(std::string_view name) const override { return std::string(name); }

  // Whoever breaks a stale lock file takes this lock too, so neither of us can unlink a successor.
  Removal RemoveEntry(int parent, const std::string& leaf, const Target& target) const override {
    if (!target.heeds_locks) return RemoveRegularFile(parent, leaf, target.identity);
    // To open whatever else has the name now, a device for one, could have effects.
    const auto facts = StatAt(parent, leaf.c_str());
    if (!facts) return Removal::Failed("stat");
    if (target.is_seen && IsSpecial(facts))
      return RemoveSpecial(parent, leaf, target.identity, facts->stx_uid);
    if (!S_ISREG(facts->stx_mode)) return {};
    Fd held = OpenAt(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    const LockOutcome lock = held ? LockAlone(held) : LockOutcome::kFailed;
    // A file that cannot be opened, or that has no such locks, has passed the gate's own probe.
    if (lock != LockOutcome::kBusy)
      return RemoveRegularFile(parent, leaf, target.identity, std::move(held));
    if (IdentifyAt(held.get(), "", target.identity.scheme).RulesOut(target.identity)) return {};
    return {.outcome = Removal::kNotYet, .why = "it is locked"};
  }
};

constexpr FileKind kFileKind;

}  // namespace

const KindOps& FileOps() { return kFileKind; }

}  // namespace shmwarden
