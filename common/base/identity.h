// Names and pids are reused. These values tell an object or a process from its successor.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shmwarden {

// Only identities of one scheme can be compared. The schemes' numbers are stored.
struct Identity {
  enum class Scheme : uint8_t {
    kNone,
    kHandle,
    kInode,  // A device, an inode's number and a birth time.
    kSysv,
    kNumber,  // The same without statx. On tmpfs the file system's id stands in for the time.
    kLast = kNumber
  };

  uint64_t high = 0;
  uint64_t low = 0;
  uint32_t extra = 0;
  Scheme scheme = Scheme::kNone;

  bool known() const { return scheme != Scheme::kNone; }
  bool operator==(const Identity&) const = default;
};

std::string ToText(const Identity& identity);
std::optional<Identity> ParseIdentity(std::string_view text);

// What looking under a name found. "Cannot tell" is never taken for "gone".
struct Lookup {
  enum Presence : uint8_t { kPresent, kGone, kCannotTell };
  Presence presence = kCannotTell;
  Identity identity;

  bool Shows(const Identity& wanted) const { return presence == kPresent && identity == wanted; }
  bool RulesOut(const Identity& wanted) const { return presence != kCannotTell && !Shows(wanted); }
};

// The boot id, the third part of a process's name, belongs to the scope.
struct ProcessKey {
  int32_t pid = 0;
  uint64_t start = 0;  // Clock ticks since boot; 0 where /proc does not say.
  auto operator<=>(const ProcessKey&) const = default;
};

// A process's command line is cut to this, wherever it is kept.
inline constexpr size_t kLongestCommand = 160;

}  // namespace shmwarden
