#include "common/kinds/file_system_kind.h"

#include <unistd.h>

#include <algorithm>
#include <memory>

#include "common/base/text.h"
#include "common/kinds/whole_file.h"
#include "common/sys/process_scan.h"

namespace shmwarden {
namespace {

// Freeing this much takes about a millisecond.
constexpr uint64_t kSlowToFreeBytes = uint64_t{8} << 20;

}  // namespace

Result<std::string> FileSystemKind::NormalizePath(std::string_view name) const {
  if (!name.starts_with('/')) return BadName(name, "is not an absolute path");
  if (name.size() > kLongestPath) return BadName(name, Concat("is over ", kLongestPath, " bytes"));
  return TidyPath(name);
}

std::string_view FileSystemKind::StemOf(std::string_view name) const {
  name.remove_prefix(name.rfind('/') + 1);
  // A semaphore's name lacks the prefix that its file has.
  while (name.starts_with(kSemPrefix)) name.remove_prefix(kSemPrefix.size());
  return name;
}

Lookup FileSystemKind::Identify(const std::string& name, Identity::Scheme scheme) const {
  SHMWARDEN_CHECK(name.starts_with('/'));
  return IdentifyAt(AT_FDCWD, Path(name).c_str(), scheme);
}

Result<ObjectFacts> FileSystemKind::Inspect(const std::string& name,
                                            Identity::Scheme scheme) const {
  // The identity first. If the name changes hands in between, the identity is the older object's,
  // and nothing can be done to the newer one on the strength of it.
  const Lookup lookup = Identify(name, scheme);
  if (lookup.presence != Lookup::kPresent) return CannotSee(name);
  const auto facts = StatAt(AT_FDCWD, Path(name).c_str());
  if (!facts) return CannotSee(name);
  if ((facts->stx_mode & S_IFMT) != type_) {
    const char* why = S_ISLNK(facts->stx_mode) ? " is a symbolic link; give the path it leads to"
                      : type_ == S_IFDIR       ? " is not a directory"
                                               : " is not a regular file";
    return Error{kForbidden, Describe(kind, name) + why};
  }
  const bool has_bytes = type_ == S_IFREG;
  return ObjectFacts{.identity = lookup.identity,
                     .uid = facts->stx_uid,
                     .bytes = has_bytes ? facts->stx_size : 0,
                     .allocated = has_bytes ? facts->stx_blocks * 512 : 0,
                     .born = BirthOf(*facts),
                     .first_trace = FirstTraceOf(*facts),
                     .changed = ToSystemTime(facts->stx_mtime)};
}

// Where a lease is no proof, locks and /proc are all that can show a user.
Use FileSystemKind::ProbeUse(const std::string& name) const {
  const std::string path = Path(name);
  const Lease lease = ProbeLease(AT_FDCWD, path);
  if (lease.is_proof || lease.use == Use::kInUse || lease.use == Use::kCannotTell) return lease.use;
  if (const Use locks = ProbeFileLocks(AT_FDCWD, path); locks != Use::kUnused) return locks;
  return FindUsers(path).empty() ? lease.use : Use::kInUse;
}

bool FileSystemKind::IsEmpty(const std::string& /*name*/, const ObjectFacts& facts) const {
  return facts.bytes == 0;
}

std::optional<FoundObject> FileSystemKind::FindCreated(const UnconfirmedCreate& create) const {
  const Result<ObjectFacts> facts = Inspect(create.name, create.identity.scheme);
  if (!facts.ok() || facts->uid != geteuid()) return std::nullopt;
  // Without a birth time, it is enough that the name was free just before the intent, and that an
  // empty object bears no trace of an earlier time.
  const bool is_it = create.identity.known()
                         ? facts->identity == create.identity
                         : create.FitsBirth(facts->first_trace) && IsEmpty(create.name, *facts) &&
                               ProbeUse(create.name) == Use::kUnused;
  return is_it ? std::optional(FoundObject{create.name, *facts}) : std::nullopt;
}

Status FileSystemKind::Create(OpenObject& opened, const OpenOptions& options,
                              CreateGuard& guard) const {
  const std::string path = Path(opened.object.name);
  if (!options.call_flags) return CreateReserved(opened, path, options, guard);
  return guard.MakeInPlace([&] {
    opened.fd = Open(path, *options.call_flags | O_CREAT | O_EXCL, options.mode);
    if (opened.fd) opened.identity = IdentityOf(opened.fd.get());
    return static_cast<bool>(opened.fd);
  });
}

Status FileSystemKind::Attach(OpenObject& opened, const OpenOptions& options) const {
  const std::string path = Path(opened.object.name);
  const int access = opened.is_read_only ? O_RDONLY : O_RDWR;
  const int usual = (type_ == S_IFDIR ? O_RDONLY | O_DIRECTORY : access) | O_NOFOLLOW;
  opened.fd = Open(path, options.call_flags.value_or(usual) & ~O_CREAT);
  if (!opened.fd) {
    // A link that leads nowhere can be neither created nor opened, however often we try.
    const int failure = errno;
    return opened.Cannot("open", failure == ENOENT && ReadLink(path) ? ELOOP : failure);
  }
  opened.identity = IdentityOf(opened.fd.get());
  return {};
}

Status FileSystemKind::Map(OpenObject& opened) const {
  if (!opened.fd) opened.fd = Open(Path(opened.object.name), O_RDONLY | O_NOFOLLOW);
  const auto facts = opened.fd ? StatAt(opened.fd.get(), "") : std::nullopt;
  if (!facts) return opened.Cannot("open");
  opened.size = facts->stx_size;
  return {};
}

Unlinked FileSystemKind::Unlink(const std::string& name, const Identity& identity) const {
  return UnlinkIfSame(AT_FDCWD, Path(name).c_str(), identity, type_ == S_IFDIR ? AT_REMOVEDIR : 0);
}

Removal FileSystemKind::Remove(const Target& target, ParentCache& parents) const {
  const std::string path = Path(target.name);
  // On some systems /dev/shm is itself a link.
  const int parent = parents.Open(ParentOf(path), !traits.named_by_path);
  if (parent < 0) return Removal::Failed("open");
  const std::string leaf = LeafOf(path);
  if (std::optional<Removal> resumed = ResumeRemoval(parent, leaf, target)) return *resumed;
  if (target.has_lost_its_name) return {};
  // Even /dev/shm can be a plain directory, as in a chroot.
  const bool may_repeat =
      (traits.named_by_path || !parents.is_in_memory()) && !target.is_counted_out;
  switch (may_repeat ? MatchAt(parent, leaf.c_str(), target.identity) : Match::kSame) {
    case Match::kSame:
      break;
    case Match::kMayBeLater:
      return Removal::MayBeASuccessor();
    case Match::kNotThere:
      return {};
    case Match::kCannotTell:
      return Removal::Failed("identify");
  }
  return RemoveEntry(parent, leaf, target);
}

Removal FileSystemKind::RemoveEntry(int parent, const std::string& leaf,
                                    const Target& target) const {
  return RemoveRegularFile(parent, leaf, target.identity);
}

Removal FileSystemKind::RemoveRegularFile(int parent, const std::string& leaf,
                                          const Identity& identity, Fd held) {
  static const uid_t kUser = geteuid();
  const auto facts = StatAt(parent, leaf.c_str());
  if (!facts) return Removal::Failed("stat");
  if (!S_ISREG(facts->stx_mode)) return {};
  if (facts->stx_uid != kUser) {
    const bool is_another = IdentifyAt(parent, leaf.c_str(), identity.scheme).RulesOut(identity);
    return is_another ? Removal() : Removal::NotOurs(facts->stx_uid);
  }

  // The pages are freed by the last close, which another thread can do.
  const bool slow = facts->stx_blocks * 512 >= kSlowToFreeBytes;
  if (slow && !held) held = OpenAt(parent, leaf, O_PATH | O_NOFOLLOW);
  const Unlinked unlinked = UnlinkIfSame(parent, leaf.c_str(), identity);
  if (unlinked == Unlinked::kNotThere) return {};
  if (unlinked == Unlinked::kFailed) return Removal::Failed("unlink");

  Removal removal{Removal::kRemoved, facts->stx_size};
  if (slow) {
    removal.rest = [last = std::make_shared<Fd>(std::move(held))] {
      *last = Fd();
      return Status();
    };
  }
  return removal;
}

}  // namespace shmwarden
