#include "libclient/posix/objects.h"

#include <unistd.h>

#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"
#include "common/sys/settings.h"
#include "libclient/posix/sysv.h"
#include "schema/names.h"

namespace shmwarden {
namespace {

Error CannotSee(Kind kind, std::string_view name) {
  if (errno != ENOENT && errno != ENOTDIR) return SystemError(Describe(kind, name));
  return {kNotFound, Concat(Describe(kind, name), " does not exist")};
}

// Resolves as much of the path as exists.
std::string ResolveDirectory(const std::string& path) {
  std::string missing;
  std::string existing = path;
  while (true) {
    if (const auto real = RealPath(existing)) return *real + missing;
    if (existing == "/") return path;
    missing.insert(0, "/" + LeafOf(existing));
    existing = ParentOf(existing);
  }
}

bool IsAtOrAbove(const std::string& path, const std::string& inner) {
  return (inner + "/").starts_with(path + "/");
}

bool HoldsAHome(const std::string& path, const std::string& known_home) {
  if (ParentOf(path) == "/home") return true;
  for (const char* home : {known_home.c_str(), settings::kHome.Get()}) {
    if (home != nullptr && IsAtOrAbove(path, RealPath(home).value_or(""))) return true;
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
  const auto inner = StatAt(AT_FDCWD, path.c_str());
  const auto outer = StatAt(AT_FDCWD, ParentOf(path).c_str());
  return inner && outer &&
         (inner->stx_mnt_id != outer->stx_mnt_id || inner->stx_dev_major != outer->stx_dev_major ||
          inner->stx_dev_minor != outer->stx_dev_minor);
}

}  // namespace

Result<std::string> ResolveName(Kind kind, std::string_view name) {
  if (!IsPath(kind) || name.empty()) return NormalizeName(kind, name);
  Result<std::string> path =
      NormalizeName(kind, name.starts_with('/') ? std::string(name)
                                                : Concat(RealPath(".").value_or("."), '/', name));
  if (!path.ok() || *path == "/") return path;
  const std::string leaf = LeafOf(*path);
  return NormalizeName(kind, leaf == ".." ? ResolveDirectory(*path)
                                          : Concat(ResolveDirectory(ParentOf(*path)), '/', leaf));
}

Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) {
  if (!IsSysv(kind)) return IdentifyAt(AT_FDCWD, PathOf(kind, name).c_str(), scheme);
  if (const auto facts = StatSysv(kind, name)) return {Lookup::kPresent, facts->identity};
  return {errno == ENOENT ? Lookup::kGone : Lookup::kCannotTell, {}};
}

Result<ObjectFacts> Inspect(Kind kind, const std::string& name, Identity::Scheme scheme) {
  if (IsSysv(kind)) {
    const auto facts = StatSysv(kind, name);
    if (!facts) return CannotSee(kind, name);
    return ObjectFacts{facts->identity, facts->uid, facts->bytes, facts->bytes, facts->changed};
  }
  // The identity first. If the name changes hands in between, the identity is the older object's,
  // and nothing can be done to the newer one on the strength of it.
  const Lookup lookup = Identify(kind, name, scheme);
  if (lookup.presence != Lookup::kPresent) return CannotSee(kind, name);
  const auto facts = StatAt(AT_FDCWD, PathOf(kind, name).c_str());
  if (!facts) return CannotSee(kind, name);
  if (kind == Kind::kDir ? !S_ISDIR(facts->stx_mode) : !S_ISREG(facts->stx_mode)) {
    const char* why = S_ISLNK(facts->stx_mode) ? " is a symbolic link; give the path it leads to"
                      : kind == Kind::kDir     ? " is not a directory"
                                               : " is not a regular file";
    return Error{kForbidden, Describe(kind, name) + why};
  }
  return ObjectFacts{lookup.identity, facts->stx_uid, facts->stx_size, facts->stx_blocks * 512,
                     BirthOf(*facts)};
}

Status CheckRemovableDirectory(const std::string& path, const std::string& home) {
  const auto refuse = [&](std::string_view what) {
    return Error{kForbidden, Concat(Quoted(path), ' ', what, ", which shmwarden never removes; ",
                                    "track a directory made for the purpose")};
  };
  if (path == "/") return refuse("is the root directory");
  if (IsMountPoint(path)) return refuse("is a mount point");
  if (HoldsAHome(path, home)) return refuse("is or holds a home directory");
  if (ParentOf(path) == "/") return refuse("is a top-level directory");
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (facts && (facts->stx_mode & S_ISVTX) != 0)
    return refuse("is a directory shared by all users");
  if (path.starts_with(Concat(kShmDirectory, "/.shmwarden-"))) return refuse("is tracker state");
  return {};
}

Status Validate(Message& message) {
  const bool owns = message.role == Role::kCreator;
  if (owns && message.kind == Kind::kDir) SHMWARDEN_TRY(CheckRemovableDirectory(message.name));
  const SystemTime before = BirthClockNow();
  const Result<ObjectFacts> facts = Inspect(message.kind, message.name, message.identity.scheme);
  if (facts.Is(ENOENT) && owns && message.Has(kExpected) && IsPath(message.kind)) {
    if (message.not_before == SystemTime()) message.not_before = before;
    message.identity = {};
    return {};
  }
  SHMWARDEN_TRY(facts);
  if (message.identity.known() && message.identity != facts->identity) {
    return Error{kNotFound, Describe(message.kind, message.name) + " has since been replaced"};
  }
  if (owns && facts->uid != geteuid()) {
    return Error{kForbidden, Concat(Describe(message.kind, message.name), " belongs to uid ",
                                    facts->uid, "; register it as an attacher")};
  }
  message.identity = facts->identity;
  return {};
}

}  // namespace shmwarden
