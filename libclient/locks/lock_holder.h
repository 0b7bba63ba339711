// Who holds a lock file, and whether that process is provably dead.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/clock.h"
#include "common/sys/fd.h"
#include "schema/lock_stamp.h"

namespace shmwarden {

struct LockHolder {
  enum State : uint8_t {
    kAlive,
    kOutlived,  // It has ended, but the file is locked: by its children, or by one who removes it.
    kDead,
    kCannotTell,
  };

  std::string path;
  std::optional<LockStamp> stamp;  // If an heir holds the file, that one's.
  State state = kCannotTell;
  bool is_in_sight = false;  // The pid in the stamp means the same to us.
  bool is_heir = false;
  uint32_t uid = 0;
  Identity identity;
  SystemTime written;

  bool is_at_work() const { return state == kAlive || state == kOutlived; }
};

LockStamp OwnStamp();
// Nothing if there is no such file. One who looks often hands in its own stamp.
std::optional<LockHolder> ReadHolder(const std::string& path, const LockStamp& self);
inline std::optional<LockHolder> ReadHolder(const std::string& path) {
  return ReadHolder(path, OwnStamp());
}
// "'/tmp/gpu.0' is held by process 4312 (train.py)".
std::string Describe(const LockHolder& holder);

enum class Breaking : uint8_t {
  kGone,
  kProtected,  // A sticky directory keeps us from removing it, but we could be its heir.
  kFailed,
};
// Removes the file of a dead holder. Of all who try at once, one does, and none removes a
// successor. With kProtected, `locked` gets the file with its flock.
Breaking TryToBreak(const LockHolder& holder, Fd* locked = nullptr);
inline bool Break(const LockHolder& holder) { return TryToBreak(holder) == Breaking::kGone; }

// An heir is one who holds a dead holder's file in place, since a sticky directory lets only its
// user remove it. The heir cannot write to it either, so its stamp is in one of these notes. There
// are several, since a note can go stale in its turn.
inline constexpr int kHeirNotes = 4;
std::string HeirNotePath(const std::string& path, int number);
bool IsHeirNote(std::string_view leaf);

// A waiter's file has a stamp too. queue.h says what it is for.
inline constexpr std::string_view kTicketPrefix = ".shmwarden-wait-";
inline bool IsTicket(std::string_view leaf) { return leaf.starts_with(kTicketPrefix); }

}  // namespace shmwarden
