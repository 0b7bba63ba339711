// The kind dir: a directory at any path, with all that is in it.
//
// To remove one, it is renamed aside first: its name is free at once, and a successor's files are
// never in reach. The aside name follows from the identity, so a tracker that is killed while
// emptying it leaves the next one a trail.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/kinds/file_system_kind.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "common/sys/process_scan.h"
#include "common/sys/settings.h"
#include "common/sys/tree.h"

namespace shmwarden {
namespace {

// The size in the history may fall short, so that a huge tree does not hold up the tracker.
constexpr size_t kEntriesMeasured = 2000;
// A process that has it as its working directory can add to it while it is being emptied.
constexpr int kMostPasses = 2;
constexpr size_t kMostProbedForLocks = 1000;

bool HoldsAHome(const std::string& path, const std::string& known_home) {
  if (ParentOf(path) == "/home") return true;
  for (const char* home : {known_home.c_str(), settings::kHome.Get()}) {
    if (IsAtOrAbove(path, RealPath(home).value_or(""))) return true;
  }
  // Not getpwuid: the name services would load libraries into the user's process.
  const std::string users = ReadFile("/etc/passwd", size_t{1} << 20).value_or("");
  for (const std::string_view user : Split(users, '\n')) {
    const auto fields = Split(user, ':');
    if (fields.size() > 5 && IsAtOrAbove(path, std::string(fields[5]))) return true;
  }
  return false;
}

bool IsMountPoint(const std::string& path) {
  const std::string parent = ParentOf(path);
  const auto inner = StatAt(AT_FDCWD, path.c_str());
  const auto outer = StatAt(AT_FDCWD, parent.c_str());
  return inner && outer &&
         MountOf(AT_FDCWD, path.c_str(), *inner) != MountOf(AT_FDCWD, parent.c_str(), *outer);
}

Status EmptyAndRemove(int parent, const std::string& aside, const std::string& leaf) {
  const uid_t user = geteuid();
  const auto remove = [&](int at, const std::string& name, const struct statx& facts) {
    if (facts.stx_uid == user)
      unlinkat(at, name.c_str(), S_ISDIR(facts.stx_mode) ? AT_REMOVEDIR : 0);
    return true;
  };
  for (int pass = 0; pass < kMostPasses; ++pass) {
    WalkTree(parent, aside, true, remove);
    if (unlinkat(parent, aside.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return {};
  }
  // What is left belongs where its users expect it.
  const bool is_back = RenameToFreeName(parent, aside, leaf);
  return Error{kForbidden,
               Concat("it holds a mount, another user's file, or one that cannot be removed",
                      is_back ? "" : "; it is now called " + aside)};
}

std::string AsideNameOf(const Identity& identity) {
  return ".shmwarden-removing-" + Hex(Hash(ToText(identity)), 16);
}

Removal RemoveAside(int parent, const std::string& aside, const std::string& leaf) {
  const auto held = std::make_shared<Fd>(fcntl(parent, F_DUPFD_CLOEXEC, 0));
  if (!*held) return Removal::Failed("dup");
  return {.outcome = Removal::kRemoved,
          .bytes = MeasureTree(parent, aside, kEntriesMeasured).bytes,
          .rest = [held, aside, leaf] { return EmptyAndRemove(held->get(), aside, leaf); },
          .rest_decides = true};
}

// Whoever may read it may also enter it. The group that it inherits goes on being inherited.
void OpenUp(const std::string& path, unsigned mode) {
  const Fd directory = Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (const auto facts = StatAt(directory.get(), ""))
    fchmod(directory.get(), mode | (mode & 0444) >> 2 | (facts->stx_mode & S_ISGID));
}

// The stronger reason to wait.
Use Worse(Use one, Use other) {
  for (const Use use :
       {Use::kInUse, Use::kClosedToUs, Use::kMayBeHidden, Use::kCannotTell, Use::kNoneVisible}) {
    if (one == use || other == use) return use;
  }
  return Use::kUnused;
}

Use ProbeEntry(int parent, const std::string& leaf, const struct statx& facts) {
  if (facts.stx_uid != geteuid()) return Use::kClosedToUs;
  if (S_ISSOCK(facts.stx_mode)) return ProbeSocket(parent, leaf);
  if (S_ISDIR(facts.stx_mode)) return ProbeFileLocks(parent, leaf);
  // To open a FIFO would disturb those who use it, so only a /proc that shows all can tell.
  if (S_ISFIFO(facts.stx_mode) && !IsInOutermostPidNamespace()) return Use::kClosedToUs;
  if (!S_ISREG(facts.stx_mode)) return Use::kUnused;
  const Lease lease = ProbeLease(parent, leaf);
  const bool is_unanswered = lease.use == Use::kNoneVisible || lease.use == Use::kMayBeHidden;
  return is_unanswered ? Worse(lease.use, ProbeFileLocks(parent, leaf)) : lease.use;
}

class DirKind final : public FileSystemKind {
 public:
  constexpr DirKind()
      : FileSystemKind(
            Kind::kDir,
            {.word = "dir", .named_by_path = true, .heeds_locks = true, .has_contents = true},
            S_IFDIR) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePath(name);
  }

  void AddContents(const std::string& name, ObjectFacts& facts,
                   size_t most_entries) const override {
    const TreeSize size = MeasureTree(AT_FDCWD, name, most_entries);
    facts.bytes += size.bytes;
    facts.allocated += size.allocated;
    facts.changed = std::max(facts.changed, size.changed);
  }

  // A lease says nothing of a working directory, so /proc is searched in any case.
  Use ProbeUse(const std::string& name) const override {
    Use use = ProbeFileLocks(AT_FDCWD, name);
    std::set<Inode> inside;
    const bool whole = WalkTree(AT_FDCWD, name, false,
                                [&](int at, const std::string& leaf, const struct statx& facts) {
                                  inside.insert(InodeOf(facts));
                                  use = Worse(use, ProbeEntry(at, leaf, facts));
                                  return use != Use::kInUse;
                                });
    if (use == Use::kInUse || !FindUsers(name, inside).empty()) return Use::kInUse;
    return whole ? use : Use::kClosedToUs;
  }

  // Its program has asked for all of it to go, so this only looks where programs keep their locks.
  Use ProbeLocks(const std::string& name, Duration /*grace*/) const override {
    const Fd directory = Open(name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    std::vector<std::string> leaves = ListAt(directory.get(), ".");
    if (leaves.size() > kMostProbedForLocks) {
      std::erase_if(leaves, [](const std::string& leaf) {
        return strcasestr(leaf.c_str(), "lock") == nullptr;
      });
      leaves.resize(std::min(leaves.size(), kMostProbedForLocks));
    }
    leaves.emplace_back(".");
    Use use = Use::kUnused;
    for (const std::string& leaf : leaves) {
      const auto facts = StatAt(directory.get(), leaf.c_str());
      if (!facts || (!S_ISREG(facts->stx_mode) && !S_ISDIR(facts->stx_mode))) continue;
      const Use its = ProbeFileLocks(directory.get(), leaf);
      if (its == Use::kInUse) return its;
      // Another user's file stays in any case, and only a directory's mode can have shut us out.
      if (its == Use::kCannotTell && S_ISREG(facts->stx_mode) && facts->stx_uid == geteuid())
        use = its;
    }
    return use;
  }

  Status Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const override {
    const std::string& path = opened.object.name;
    return guard.MakeInPlace([&] {
      if (mkdir(path.c_str(), 0700) != 0) return false;
      opened.identity = Identify(path).identity;
      if (options.ignores_umask) OpenUp(path, options.mode);
      return true;
    });
  }

  Status CheckRemovable(const std::string& path, const std::string& home) const override {
    const std::string plain(PlainName(path));
    const auto refuse = [&](std::string_view what) {
      return Error{kForbidden, Concat(Quoted(plain), ' ', what, ", which shmwarden never removes; ",
                                      "track a directory made for the purpose")};
    };
    if (plain.size() <= 1) return refuse("is the root directory");
    if (IsMountPoint(path)) return refuse("is a mount point");
    if (HoldsAHome(plain, home)) return refuse("is or holds a home directory");
    if (ParentOf(plain) == "/") return refuse("is a top-level directory");
    const auto facts = StatAt(AT_FDCWD, path.c_str());
    if (facts && (facts->stx_mode & S_ISVTX) != 0) {
      return refuse("is a directory shared by all users");
    }
    return {};
  }

 private:
  std::string Path(std::string_view name) const override { return std::string(name); }

  bool IsEmpty(const std::string& name, const ObjectFacts& /*facts*/) const override {
    return List(name).empty();
  }

  Removal RemoveEntry(int parent, const std::string& leaf, const Target& target) const override {
    const std::string aside = AsideNameOf(target.identity);
    const Removal moved = MoveAside(parent, leaf, aside, target);
    return moved.outcome == Removal::kRemoved ? RemoveAside(parent, aside, leaf) : moved;
  }

  std::optional<Removal> ResumeRemoval(int parent, const std::string& leaf,
                                       const Target& target) const override {
    const std::string aside = AsideNameOf(target.identity);
    if (!IdentifyAt(parent, aside.c_str(), target.identity.scheme).Shows(target.identity))
      return std::nullopt;
    return RemoveAside(parent, aside, leaf);
  }

  Removal MoveAside(int parent, const std::string& leaf, const std::string& aside,
                    const Target& target) const {
    const auto look = [&](const std::string& name) {
      return IdentifyAt(parent, name.c_str(), target.identity.scheme);
    };
    const auto facts = StatAt(parent, leaf.c_str());
    if (!facts) return Removal::Failed("stat");
    const Status removable = CheckRemovable(target.name, "");
    const Lookup lookup = look(leaf);
    if (lookup.presence == Lookup::kCannotTell) return Removal::Failed("identify");
    if (!lookup.Shows(target.identity) || !S_ISDIR(facts->stx_mode)) return {};
    if (facts->stx_uid != geteuid()) return Removal::NotOurs(facts->stx_uid);
    if (!removable.ok()) return {.outcome = Removal::kRefused, .why = removable.error().message};
    // One who locks it and then finds it under its name must be able to rely on it.
    const Fd held = OpenAt(parent, leaf, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (target.heeds_locks && LockFile(held.get(), LockMode::kExclusive) == LockOutcome::kBusy)
      return {.outcome = Removal::kNotYet, .why = "it is locked"};
    if (!RenameToFreeName(parent, leaf, aside)) return Removal::Failed("rename");
    if (look(aside).Shows(target.identity)) return {.outcome = Removal::kRemoved};
    // A successor took the name between the check and the rename. Unlike an unlink, that can be
    // undone.
    RenameToFreeName(parent, aside, leaf);
    return {};
  }
};

constexpr DirKind kDirKind;

}  // namespace

const KindOps& DirOps() { return kDirKind; }

}  // namespace shmwarden
