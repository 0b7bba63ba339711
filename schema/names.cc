#include "schema/names.h"

#include <algorithm>

#include "common/base/text.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

constexpr std::string_view kSemPrefix = "sem.";
constexpr size_t kLeafBytes = 255;

Error BadName(Kind kind, std::string_view name, std::string_view why) {
  return {kBadName, Concat("the name of ", Describe(kind, name), ' ', why)};
}

Result<std::string> NormalizePosixName(Kind kind, std::string_view name) {
  // glibc skips any number of leading slashes.
  const std::string_view leaf = name.substr(std::min(name.find_first_not_of('/'), name.size()));
  const size_t longest = kLeafBytes - (kind == Kind::kSem ? kSemPrefix.size() : 0);
  if (leaf.empty()) return BadName(kind, name, "is empty");
  if (leaf.find('/') != std::string_view::npos) {
    return BadName(kind, name, "has a second '/'; only a leading slash is allowed");
  }
  if (kind == Kind::kShm && (leaf == "." || leaf == "..")) {
    return BadName(kind, name, "stands for a directory");
  }
  if (leaf.size() > longest) return BadName(kind, name, Concat("is over ", longest, " bytes"));
  return Concat('/', leaf);
}

Result<std::string> NormalizePath(Kind kind, std::string_view name) {
  if (!name.starts_with('/')) return BadName(kind, name, "is not an absolute path");
  if (name.size() > limits::kPathBytes) {
    return BadName(kind, name, Concat("is over ", limits::kPathBytes, " bytes"));
  }
  std::string path;
  for (const std::string_view part : Split(name, '/')) {
    if (!part.empty() && part != ".") path += Concat('/', part);
  }
  return path.empty() ? std::string("/") : path;
}

Result<std::string> NormalizeSysvName(Kind kind, std::string_view name) {
  if (const auto id = SysvIdOf(name)) return SysvIdName(*id);
  const auto key = SysvKeyOf(name);
  if (!key) return BadName(kind, name, "is neither a key, such as 0x1f90 or 8080, nor id:NUMBER");
  if (*key == 0) return BadName(kind, name, "is IPC_PRIVATE; name such an object as id:NUMBER");
  return SysvKeyName(*key);
}

}  // namespace

Result<std::string> NormalizeName(Kind kind, std::string_view name) {
  if (!IsValid(kind)) return Error{kUnknownKind, Concat("unknown kind ", static_cast<int>(kind))};
  if (name.find('\0') != std::string_view::npos) return BadName(kind, name, "has a NUL byte");
  if (IsSysv(kind)) return NormalizeSysvName(kind, name);
  return IsPath(kind) ? NormalizePath(kind, name) : NormalizePosixName(kind, name);
}

std::string PathOf(Kind kind, std::string_view name) {
  if (IsPath(kind)) return std::string(name);
  std::string path;
  path.reserve(kShmDirectory.size() + kSemPrefix.size() + name.size());
  path.append(kShmDirectory).append(1, '/');
  if (kind == Kind::kSem) path += kSemPrefix;
  path += name.substr(1);
  return path;
}

ObjectName NameOfPath(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (path.substr(0, slash) != kShmDirectory) return {Kind::kFile, std::string(path)};
  const std::string_view leaf = path.substr(slash + 1);
  if (leaf.starts_with(kSemPrefix) && leaf != kSemPrefix) {
    return {Kind::kSem, Concat('/', leaf.substr(kSemPrefix.size()))};
  }
  return {Kind::kShm, Concat('/', leaf)};
}

std::string SysvKeyName(int32_t key) { return "0x" + Hex(static_cast<uint32_t>(key), 8); }
std::string SysvIdName(int32_t id) { return Concat("id:", id); }

std::optional<int32_t> SysvKeyOf(std::string_view name) {
  const bool hex = name.starts_with("0x") || name.starts_with("0X");
  const auto key = hex ? ParseNumber<int64_t>(name.substr(2), 16) : ParseNumber<int64_t>(name);
  if (!key || *key < INT32_MIN || *key > UINT32_MAX) return std::nullopt;
  return static_cast<int32_t>(*key);
}

std::optional<int32_t> SysvIdOf(std::string_view name) {
  if (!name.starts_with("id:")) return std::nullopt;
  const auto id = ParseNumber<int32_t>(name.substr(3));
  return id && *id >= 0 ? id : std::nullopt;
}

std::string Describe(Kind kind, std::string_view name) {
  return Concat(NameOf(kind), ' ', Quoted(name));
}

}  // namespace shmwarden
