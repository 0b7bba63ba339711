// The kinds shm, sem and file.
#include <sys/file.h>
#include <unistd.h>

#include "common/sys/file_identity.h"
#include "tracker/os/remover.h"

namespace shmwarden {
namespace {

// Freeing this much takes about a millisecond.
constexpr uint64_t kSlowToFreeBytes = uint64_t{8} << 20;

}  // namespace

Removal RemoveFile(int parent, const std::string& leaf, const Target& target) {
  static const uid_t kUser = geteuid();
  const auto facts = StatAt(parent, leaf.c_str());
  if (!facts) return FailedRemoval("stat");
  if (!S_ISREG(facts->stx_mode)) return {};

  // The pages are freed by the last close, which another thread can do.
  const bool slow = facts->stx_blocks * 512 >= kSlowToFreeBytes;
  Fd held;
  bool locked_by_another = false;
  if (target.kind == Kind::kFile) {
    // Whoever breaks a stale lock file takes this lock too, so neither of us can unlink a
    // successor. And unlinking a file that others lock would split them over two inodes.
    held = OpenAt(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    locked_by_another = held && flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  } else if (slow) {
    held = OpenAt(parent, leaf, O_PATH | O_NOFOLLOW);
  }

  const Lookup lookup = IdentifyAt(parent, leaf.c_str(), target.identity.scheme);
  if (lookup.presence == Lookup::kCannotTell) return FailedRemoval("identify");
  if (!lookup.Shows(target.identity)) return {};
  if (facts->stx_uid != kUser) return NotOurs(facts->stx_uid);
  if (locked_by_another) return {.outcome = Removal::kTryLater, .why = "it is locked"};
  if (unlinkat(parent, leaf.c_str(), 0) != 0) return FailedRemoval("unlink");

  Removal removal{Removal::kRemoved, facts->stx_size};
  if (slow) removal.rest = [last = std::make_shared<Fd>(std::move(held))] { *last = Fd(); };
  return removal;
}

}  // namespace shmwarden
