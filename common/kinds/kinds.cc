// The table of kinds, and what follows from it.
#include <algorithm>
#include <array>
#include <climits>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"

namespace shmwarden {
namespace {

// In the order of the enum.
constexpr std::array kOpsTable{ShmOps,     SemOps,     FileOps, DirOps,
                               SysvShmOps, SysvSemOps, MqOps,   SysvMsgOps};

constexpr auto kAllKinds = [] {
  std::array<Kind, kOpsTable.size()> kinds{};
  for (size_t row = 0; row < kinds.size(); ++row) kinds[row] = static_cast<Kind>(row + 1);
  return kinds;
}();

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

}  // namespace

std::span<const Kind> AllKinds() { return kAllKinds; }

bool IsValid(Kind kind) { return kind != Kind::kNone && kind <= kAllKinds.back(); }

const KindOps& OpsOf(Kind kind) {
  SHMWARDEN_CHECK(IsValid(kind));
  const KindOps& ops = kOpsTable[static_cast<size_t>(kind) - 1]();
  SHMWARDEN_CHECK(ops.kind == kind);
  return ops;
}

std::string_view NameOf(Kind kind) {
  if (IsValid(kind)) return OpsOf(kind).traits.word;
  return kind == Kind::kNone ? "" : "unknown";
}

Result<Kind> ParseKind(std::string_view word) {
  for (const Kind kind : kAllKinds) {
    if (NameOf(kind) == word) return kind;
  }
  std::string choices;
  for (const Kind kind : kAllKinds) choices += Concat(choices.empty() ? "" : ", ", NameOf(kind));
  return Error{kUnknownKind, Concat("unknown kind ", Quoted(word), "; use one of ", choices)};
}

bool IsNamedByPath(Kind kind) { return OpsOf(kind).traits.named_by_path; }

bool HeedsLocks(Kind kind) { return OpsOf(kind).traits.heeds_locks; }

bool HasPath(Kind kind) { return OpsOf(kind).PathOf("/").has_value(); }

Result<std::string> NormalizeName(Kind kind, std::string_view name) {
  if (!IsValid(kind)) return Error{kUnknownKind, Concat("unknown kind ", static_cast<int>(kind))};
  if (name.find('\0') == std::string_view::npos) return OpsOf(kind).Normalize(name);
  return Error{kBadName, Concat("the name of ", Describe(kind, name), " has a NUL byte")};
}

bool IsNormalized(Kind kind, std::string_view name) {
  const Result<std::string> normal = NormalizeName(kind, name);
  return normal.ok() && *normal == name;
}

Result<std::string> ResolveName(Kind kind, std::string_view name) {
  if (!IsValid(kind) || !OpsOf(kind).traits.named_by_path || name.empty()) {
    return NormalizeName(kind, name);
  }
  Result<std::string> path =
      NormalizeName(kind, name.starts_with('/') ? std::string(name)
                                                : Concat(RealPath(".").value_or("."), '/', name));
  if (!path.ok() || *path == "/") return path;
  const std::string leaf = LeafOf(*path);
  return NormalizeName(kind, leaf == ".." ? ResolveDirectory(*path)
                                          : Concat(ResolveDirectory(ParentOf(*path)), '/', leaf));
}

Status Resolve(ObjectName& object) {
  Result<std::string> name = ResolveName(object.kind, object.name);
  if (name.ok()) object.name = std::move(*name);
  return name.status();
}

ObjectKey KeyOf(Kind kind, std::string_view name) { return OpsOf(kind).KeyOf(name); }

std::string_view StemOf(Kind kind, std::string_view name) { return OpsOf(kind).StemOf(name); }

ObjectName NameOfPath(std::string_view path) {
  SHMWARDEN_CHECK(path.starts_with('/'));
  const ObjectKey key = FileOps().KeyOf(path);
  Result<std::string> name = NormalizeName(key.kind, key.name);
  if (name.ok()) return {key.kind, std::move(*name)};
  return {FileOps().kind, std::string(path)};
}

Status CheckOwnable(const ObjectName& object, const Protected& places) {
  const KindOps& ops = OpsOf(object.kind);
  SHMWARDEN_TRY(ops.CheckRemovable(object.name, places.home));
  if (!ops.traits.named_by_path || !places.state.IsOrHoldsState(object.name)) return {};
  return Error{kForbidden, Concat(Quoted(PlainName(object.name)),
                                  " is or holds shmwarden's own state, which cannot be tracked; "
                                  "keep your files, or SHMWARDEN_DIR, elsewhere")};
}

bool NameOneObject(const ObjectName& one, const ObjectName& other) {
  const std::optional<std::string> first = OpsOf(one.kind).PathOf(one.name);
  const std::optional<std::string> second = OpsOf(other.kind).PathOf(other.name);
  if (!first || !second) return one.kind == other.kind;
  const auto facts = StatAt(AT_FDCWD, first->c_str());
  if (!IsSameInode(facts, StatAt(AT_FDCWD, second->c_str()))) return false;
  if (S_ISDIR(facts->stx_mode) || facts->stx_nlink == 1) return true;
  const auto parent = [](const std::string& path) {
    return StatAt(AT_FDCWD, (ParentOf(path) + "/.").c_str());
  };
  return LeafOf(*first) == LeafOf(*second) && IsSameInode(parent(*first), parent(*second));
}

std::string Describe(Kind kind, std::string_view name) {
  return Concat(NameOf(kind), ' ', Quoted(PlainName(name)));
}

Result<std::string> KindOps::NormalizePosixName(std::string_view name, size_t prefix_bytes) const {
  // glibc skips any number of leading slashes.
  const std::string_view leaf = name.substr(std::min(name.find_first_not_of('/'), name.size()));
  const size_t longest = NAME_MAX - prefix_bytes;
  if (leaf.empty()) return BadName(name, "is empty");
  if (leaf.find('/') != std::string_view::npos) {
    return BadName(name, "has a second '/'; only a leading slash is allowed");
  }
  if (prefix_bytes == 0 && (leaf == "." || leaf == "..")) {
    return BadName(name, "stands for a directory");
  }
  if (leaf.size() > longest) return BadName(name, Concat("is over ", longest, " bytes"));
  return Concat('/', leaf);
}

Error KindOps::BadName(std::string_view name, std::string_view why) const {
  return {kBadName, Concat("the name of ", Describe(kind, name), ' ', why)};
}

Error KindOps::CannotSee(std::string_view name) const {
  const int failure = errno;
  if (failure != ENOENT && failure != ENOTDIR) return SystemError(Describe(kind, name), failure);
  return {kNotFound, Concat(Describe(kind, name), " does not exist")};
}

Error OpenObject::Cannot(std::string_view verb, int number) const {
  return SystemError(Concat("cannot ", verb, ' ', Describe(object)), number);
}

}  // namespace shmwarden
