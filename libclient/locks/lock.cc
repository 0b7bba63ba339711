#include "libclient/locks/lock.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/whole_file.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "libclient/link/cancellation.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"

namespace shmwarden {
namespace {

constexpr int kMostSlots = 4096;
constexpr size_t kHoldersNamed = 4;
// inotify does not hear what another host does to a network file system.
constexpr Duration kRecheckForeign = 1s;
constexpr Duration kRecheckUnwatched = 20ms;

ObjectName LockFileAt(const std::string& path) { return {Kind::kFile, path}; }

Error TimedOut(const std::vector<LockHolder>& holders) {
  std::string message = "no slot is free";
  for (size_t index = 0; index < std::min(holders.size(), kHoldersNamed); ++index) {
    message += Concat(index == 0 ? ": " : ". ", Describe(holders[index]));
  }
  return {kTimedOut, message};
}

// It may last for ever, so it is the one place where the library lets a thread be cancelled.
int Await(std::vector<pollfd>& wanted, SteadyTime deadline) {
  const ProgramMayUnwind may_unwind;
  return poll(wanted.data(), wanted.size(), MillisecondsUntil(deadline));
}

SystemTime WhenWritten(const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  return facts ? ToSystemTime(facts->stx_mtime) : SystemTime();
}

}  // namespace

Result<HeldSlot> HeldSlot::Take(const std::string& path, int number) {
  SHMWARDEN_CHECK(path.starts_with('/'));
  const std::string stamp = ToText(OwnStamp());
  const auto fill = [&](int fd) {
    fchmod(fd, 0644);  // Other users must be able to see whose it is.
    // A write past `ulimit -f` would be a fatal signal.
    if (Allocate(fd, stamp.size()) == EFBIG)
      return Status(SystemError("cannot write the lock's stamp", EFBIG));
    const bool whole = write(fd, stamp.data(), stamp.size()) == static_cast<ssize_t>(stamp.size());
    return whole ? Status() : SystemError("cannot write the lock's stamp");
  };
  OpenObject file{LockFileAt(path)};
  const Claim claim{{Lifetime::kCreator}};
  TrackedCreate guard(file, claim);
  SHMWARDEN_TRY(CreateWhole(file, path, 0644, fill, guard));
  HeldSlot slot;
  slot.path = path;
  slot.number = number;
  slot.identity_ = file.identity;
  slot.pid_ = getpid();
  if (MayRepeat(file.fd.get(), file.identity.scheme)) {
    slot.stamp_ = ParseLockStamp(stamp);
    slot.written_ = WhenWritten(path);
  }
  return slot;
}

bool HeldSlot::HasBeenReplaced() const {
  if (!stamp_) return false;
  const std::optional<LockHolder> holder = ReadHolder(path);
  // If the name is free now, what has it by the time of an unlink is another's.
  if (!holder) return errno == ENOENT;
  // A program with no descriptor to spare cannot read the stamp, and must still be able to let go.
  return holder->identity.known() ? holder->stamp != stamp_ : WhenWritten(path) != written_;
}

Status HeldSlot::Release() const {
  if (getpid() != pid_) return {};
  // While the file is open, no successor can get its identity.
  const Fd pin = stamp_ ? Open(path, O_PATH | O_NOFOLLOW) : Fd();
  if (!HasBeenReplaced()) {
    Status removed = RemoveTracked(LockFileAt(path), identity_);
    if (!removed.Is(ENOENT)) return removed;
  }
  return Error{kNotFound, Concat("someone removed ", Quoted(path), " while it was held")};
}

Result<SlotLock> SlotLock::At(std::string_view path, int slots) {
  if (slots < 1 || slots > kMostSlots) {
    return Error{kBadRequest, Concat("a lock has 1 to ", kMostSlots, " slots, not ", slots)};
  }
  if (path.empty()) return Error{kBadName, "the lock's path is empty"};
  // With its suffix, since PATH itself may be a directory or end in a slash.
  Result<std::string> first = ResolveName(Kind::kFile, Concat(path, ".0"));
  SHMWARDEN_TRY(first);
  const auto parent = StatAt(AT_FDCWD, ParentOf(*first).c_str());
  if (!parent || !S_ISDIR(parent->stx_mode)) {
    return Error{kNotFound, Concat("the lock's directory ", Quoted(ParentOf(*first)),
                                   " does not exist; make it first")};
  }
  first->pop_back();
  return SlotLock(std::move(*first), slots);
}

std::string SlotLock::SlotPath(int slot) const { return Concat(path_, slot); }

std::vector<std::pair<int, LockHolder>> SlotLock::Holders() const {
  std::vector<std::pair<int, LockHolder>> holders;
  for (int slot = 0; slot < slots_; ++slot) {
    std::optional<LockHolder> holder = ReadHolder(SlotPath(slot));
    if (holder && holder->state != LockHolder::kDead)
      holders.emplace_back(slot, std::move(*holder));
  }
  return holders;
}

std::optional<int> SlotLock::FindFreeSlot() {
  holders_.clear();
  for (int slot = 0; slot < slots_; ++slot) {
    std::optional<LockHolder> holder = ReadHolder(SlotPath(slot));
    if (!holder || (holder->state == LockHolder::kDead && Break(*holder))) return slot;
    holders_.push_back(std::move(*holder));
  }
  if (std::exchange(settled_, true)) return std::nullopt;
  // A holder in a container that has gone is out of our sight, but not of the tracker's.
  for (int slot = 0; slot < slots_; ++slot) {
    const LockHolder& holder = holders_[static_cast<size_t>(slot)];
    if (holder.state != LockHolder::kAlive && Settle({LockFileAt(holder.path)})) return slot;
  }
  return std::nullopt;
}

// Says whether any of the events was about this lock.
bool SlotLock::DrainNotifier() {
  const std::string prefix = LeafOf(path_);
  bool ours = false;
  notifier_.Drain([&](const Inotify::Event& event) {
    ours |= event.leaf.empty() || event.leaf.starts_with(prefix);
  });
  return ours;
}

Status SlotLock::AwaitChange(SteadyTime deadline) {
  Duration recheck = watch_ >= 0 ? Duration::max() : kRecheckUnwatched;
  std::vector<Fd> pidfds;
  std::vector<pollfd> wanted{{notifier_.fd(), POLLIN, 0}};
  for (const LockHolder& holder : holders_) {
    if (holder.state != LockHolder::kAlive) {
      recheck = std::min(
          recheck, holder.state == LockHolder::kDead ? kRecheckUnwatched * 5 : kRecheckForeign);
      continue;
    }
    Result<Fd> pidfd = OpenProcess(holder.stamp->process);
    if (pidfd.Is(ESRCH)) return {};
    if (!pidfd.ok()) recheck = kRecheckUnwatched;
    if (pidfd.ok()) wanted.push_back({pidfds.emplace_back(std::move(*pidfd)).get(), POLLIN, 0});
  }
  if (recheck != Duration::max()) deadline = std::min(deadline, SteadyNow() + recheck);
  while (true) {
    const int ready = Await(wanted, deadline);
    if (ready < 0) return SystemError("the wait for the lock ended");
    if (ready != 1 || wanted[0].revents == 0 || DrainNotifier()) return {};
  }
}

Result<int> SlotLock::AwaitSlot(SteadyTime deadline) {
  while (true) {
    if (const std::optional<int> slot = FindFreeSlot()) return *slot;
    if (SteadyNow() >= deadline) return TimedOut(holders_);
    if (!notifier_) {
      notifier_ = Inotify::Open();
      watch_ = notifier_.Watch(ParentOf(path_), IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO);
      if (notifier_) continue;  // A release may have come before the watch.
    }
    SHMWARDEN_TRY(AwaitChange(deadline));
  }
}

Status SlotLock::AwaitFreeSlot(SteadyTime deadline) { return AwaitSlot(deadline).status(); }

Result<HeldSlot> SlotLock::Acquire(SteadyTime deadline) {
  (void)Session()->Start();  // Now, and not once the wait is over.
  while (true) {
    const Result<int> slot = AwaitSlot(deadline);
    SHMWARDEN_TRY(slot);
    Result<HeldSlot> held = HeldSlot::Take(SlotPath(*slot), *slot);
    if (held.Is(EEXIST)) continue;
    if (held.ok()) notifier_.Unwatch(std::exchange(watch_, -1));
    if (held.ok()) held->notifier = std::move(notifier_);
    return held;
  }
}

}  // namespace shmwarden
