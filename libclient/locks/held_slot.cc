#include "libclient/locks/held_slot.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"

namespace shmwarden {

HeldSlot::HeldSlot(int number) : number_(number), pid_(getpid()) {}

Result<HeldSlot> HeldSlot::Take(const std::string& path, int number,
                                const std::optional<LockHolder>& dead, Taker& taker) {
  HeldSlot slot(number);
  const Breaking outcome = dead ? slot.Succeed(*dead, taker) : Breaking::kGone;
  if (outcome == Breaking::kFailed) return SystemError("cannot take " + Quoted(path), EEXIST);
  if (outcome == Breaking::kProtected) {
    if (!slot.inherited_) return SystemError("cannot take over " + Quoted(path), ENOLCK);
    slot.inherited_.OutlastExec(path);
    slot.LeaveNote(path, taker);
    return slot;
  }
  if (taker.ticket) {
    const Status renamed = taker.ticket->BecomeSlot(path);
    if (renamed.Is(EEXIST)) return renamed.error();
    if (renamed.ok()) {
      slot.file_.swap(taker.ticket);
      return slot;
    }
  }
  Result<StampedFile> file = StampedFile::Create(path, taker.stamp, taker.reach);
  SHMWARDEN_TRY(file);
  slot.file_ = std::move(*file);
  return slot;
}

Breaking HeldSlot::Succeed(const LockHolder& dead, const Taker& taker) {
  const Session no_fork;
  Fd locked;
  const Breaking outcome = TryToBreak(dead, &locked);
  if (locked) inherited_ = KernelLock(std::move(locked), taker.reach);
  return outcome;
}

// The note tells others who holds the slot. The kernel lock keeps them out, so we can do without
// one.
void HeldSlot::LeaveNote(const std::string& path, const Taker& taker) {
  const Reach reach = taker.reach == Reach::kForks ? Reach::kForks : Reach::kProgram;
  for (int number = 0; number < kHeirNotes; ++number) {
    const std::string note = HeirNotePath(path, number);
    const std::optional<LockHolder> earlier = ReadHolder(note, taker.stamp);
    if (earlier && (earlier->state != LockHolder::kDead || !Break(*earlier))) continue;
    Result<StampedFile> file = StampedFile::Create(note, taker.stamp, reach);
    if (file.ok()) file_ = std::move(*file);
    if (!file.Is(EEXIST)) return;
  }
}

Status HeldSlot::Release() {
  if (getpid() != pid_) return {};
  if (!inherited_) return file_->Remove();
  // The note goes last, since that is what wakes the waiters.
  inherited_.Unlock();
  if (file_) (void)file_->Remove();
  return {};
}

void HeldSlot::ReleaseInFork() {
  inherited_.Unlock();
  if (file_) file_->RemoveInFork();
}

int HeldSlot::descriptor() const {
  return inherited_ ? inherited_.descriptor() : file_->lock().descriptor();
}

}  // namespace shmwarden
