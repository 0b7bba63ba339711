// The kinds shm, sem and file.
#include <unistd.h>

#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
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
    locked_by_another = LockFile(held.get(), LockMode::kExclusive) == LockOutcome::kBusy;
  } else if (slow) {
    held = OpenAt(parent, leaf, O_PATH | O_NOFOLLOW);
  }

  if (facts->stx_uid != kUser || locked_by_another) {
    if (IdentifyAt(parent, leaf.c_str(), target.identity.scheme).RulesOut(target.identity))
      return {};
    return facts->stx_uid != kUser ? NotOurs(facts->stx_uid)
                                   : Removal{.outcome = Removal::kTryLater, .why = "it is locked"};
  }
  const Unlinked unlinked = UnlinkIfSame(parent, leaf.c_str(), target.identity);
  if (unlinked != Unlinked::kDone)
    return unlinked == Unlinked::kFailed ? FailedRemoval("unlink") : Removal();

  Removal removal{Removal::kRemoved, facts->stx_size};
  if (slow) removal.rest = [last = std::make_shared<Fd>(std::move(held))] { *last = Fd(); };
  return removal;
}

}  // namespace shmwarden
