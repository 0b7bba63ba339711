// The kinds of object, and how an object is named. Nothing declared here makes a system call, so
// the core may use it. kind_ops.h has what can be done to an object.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/base/places.h"
#include "common/base/result.h"

namespace shmwarden {

inline constexpr size_t kLongestPath = 3500;

// The numbers are stored in journals, and are those of the C interface. They never change.
enum class Kind : uint8_t { kNone, kShm, kSem, kFile, kDir, kSysvShm, kSysvSem, kMq, kSysvMsg };

// In the order of their numbers.
std::span<const Kind> AllKinds();
bool IsValid(Kind kind);
// "shm", or "" for kNone.
std::string_view NameOf(Kind kind);
Result<Kind> ParseKind(std::string_view word);
// These two are among the traits in kind_ops.h.
bool IsNamedByPath(Kind kind);
bool HeedsLocks(Kind kind);
// False for a kind that is in no file system.
bool HasPath(Kind kind);

// An object as a client names it.
struct ObjectName {
  Kind kind = Kind::kNone;
  std::string name;

  bool operator==(const ObjectName&) const = default;
};

// Checks a name, and gives it its kind's one form: "frames" and "//frames" become "/frames".
Result<std::string> NormalizeName(Kind kind, std::string_view name);
bool IsNormalized(Kind kind, std::string_view name);

// Several kinds can name one object: shm "/a" is also file "/dev/shm/a". All such spellings have
// the same key. Those that only the system can match up, such as a System V key and its id, are
// left to NameOneObject.
struct ObjectKey {
  Kind kind = Kind::kNone;
  std::string_view name;  // A part of the name that it was made from.

  bool operator==(const ObjectKey&) const = default;
};
// The name must be normalized.
ObjectKey KeyOf(Kind kind, std::string_view name);

// What even those spellings have in common, but for letter case: the last part of the path. It is
// empty for an object that has no path.
std::string_view StemOf(Kind kind, std::string_view name);

// The most specific name for the regular file at that absolute path.
ObjectName NameOfPath(std::string_view path);

// "shm '/frames'", for messages.
std::string Describe(Kind kind, std::string_view name);
inline std::string Describe(const ObjectName& object) { return Describe(object.kind, object.name); }

// Python's own names for segments are random, so nothing can be in their way.
inline bool IsRandomName(std::string_view name) { return name.starts_with("/psm_"); }

}  // namespace shmwarden
