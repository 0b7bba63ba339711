#include "libclient/locks/queue.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/text.h"

namespace shmwarden {
namespace {

constexpr Duration kPlaceIsKept = 1s;

// Callers wait in several calls: after a signal, or to do something in between.
struct KeptPlace {
  uint64_t subject = 0;
  SystemTime arrival;
  SteadyTime until;
};
thread_local KeptPlace kept_place;

std::string TicketLeaf(SystemTime arrival) {
  return Concat(kTicketPrefix, Hex(static_cast<uint64_t>(Nanoseconds(arrival)), 16));
}

bool Wants(const LockHolder& waiter, uint64_t lock) {
  return waiter.stamp && std::ranges::count(waiter.stamp->wish.locks, lock) > 0;
}

bool HasLeft(const LockHolder& waiter) {
  return waiter.state == LockHolder::kDead || waiter.state == LockHolder::kOutlived;
}

// To list a directory such as /tmp takes far longer than to take a free slot. So each waiter also
// locks one byte of the directory itself, and one who finds that byte free need not look for them.
struct flock FlagOf(uint64_t lock, int16_t type) {
  return {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(lock >> 2), .l_len = 1};
}

}  // namespace

uint64_t LockKey(std::string_view stem) { return Hash(LeafOf(stem)); }

bool CouldUse(const LockHolder& waiter, uint64_t lock, int slot) {
  return Wants(waiter, lock) && slot < waiter.stamp->wish.slots;
}

bool HasLapsed(const LockHolder& waiter) {
  const Duration rounding = IsWholeSecond(waiter.written) ? 1s : 0s;
  return std::chrono::abs(SystemNow() - waiter.written) >= kTicketLapses + rounding;
}

SystemTime ArrivalOf(const LockHolder& waiter) {
  const auto time = ParseNumber<int64_t>(LeafOf(waiter.path).substr(kTicketPrefix.size()), 16);
  return SystemTime(Duration(time.value_or(0)));
}

std::vector<LockHolder> ListWaiters(const std::string& stem) {
  const LockStamp self = OwnStamp();
  std::vector<std::string> leaves = List(ParentOf(stem));
  std::erase_if(leaves, [](const std::string& leaf) { return !IsTicket(leaf); });
  std::ranges::sort(leaves);
  std::vector<LockHolder> waiters;
  for (const std::string& leaf : leaves) {
    std::optional<LockHolder> waiter = ReadHolder(PathIn(ParentOf(stem), leaf), self);
    if (waiter && Wants(*waiter, LockKey(stem)) && !HasLeft(*waiter))
      waiters.push_back(std::move(*waiter));
  }
  return waiters;
}

Queue::Queue(std::string directory, Wish wish, Taker& taker)
    : directory_(std::move(directory)), taker_(taker), stamp_(taker.stamp), arrival_(SystemNow()) {
  stamp_.wish = std::move(wish);
  if (kept_place.subject == Subject() && SteadyNow() < kept_place.until)
    arrival_ = std::exchange(kept_place, {}).arrival;
  if (stamp_.is_ticket() && MayHaveWaiters()) ListAgain();
}

// Only a thread that is cancelled, or has run out of memory, leaves this to do.
Queue::~Queue() {
  try {
    Leave(false);
  } catch (const std::exception&) {
    taker_.ticket.reset();  // Its file lapses.
  }
}

uint64_t Queue::Subject() const {
  uint64_t subject = Hash(directory_);
  for (const uint64_t lock : stamp_.wish.locks) subject = Hash(Hex(lock), subject);
  return subject;
}

bool Queue::MayHaveWaiters() const {
  const Fd directory = Open(directory_, O_RDONLY | O_DIRECTORY);
  return std::ranges::any_of(stamp_.wish.locks, [&](uint64_t lock) {
    struct flock flag = FlagOf(lock, F_WRLCK);
    return fcntl(directory.get(), F_OFD_GETLK, &flag) != 0 || flag.l_type != F_UNLCK;
  });
}

void Queue::RaiseFlags() const {
  for (const uint64_t lock : stamp_.wish.locks) {
    struct flock flag = FlagOf(lock, F_RDLCK);
    fcntl(flags_.get(), F_OFD_SETLK, &flag);
  }
}

void Queue::Attend() {
  if (!stamp_.is_ticket()) return;
  // The time is our own, since a file server's clock can be far from that of those who read it.
  const auto since = SystemNow().time_since_epoch();
  const timespec now{since / 1s, (since % 1s).count()};
  const std::array times{now, now};
  if (taker_.ticket) {
    if (utimensat(AT_FDCWD, taker_.ticket->path().c_str(), times.data(), AT_SYMLINK_NOFOLLOW) ==
            0 ||
        errno != ENOENT)
      return;
    Leave(false);
  }
  flags_ = Open(directory_, O_RDONLY | O_DIRECTORY);
  RaiseFlags();
  while (true) {
    Result<StampedFile> ticket =
        StampedFile::Create(PathIn(directory_, TicketLeaf(arrival_)), stamp_, taker_.reach);
    if (ticket.ok()) taker_.ticket = std::move(*ticket);
    if (!ticket.Is(EEXIST)) break;
    arrival_ += 1ns;
  }
  if (!std::exchange(has_attended_, true)) ListAgain();
}

void Queue::Leave(bool may_return) {
  if (may_return && has_attended_) kept_place = {Subject(), arrival_, SteadyNow() + kPlaceIsKept};
  if (taker_.ticket) (void)taker_.ticket->Remove();
  taker_.ticket.reset();
  if (!flags_) return;
  // To close it would not do, if a fork has copied it.
  struct flock all {
    .l_type = F_UNLCK, .l_whence = SEEK_SET
  };
  fcntl(flags_.get(), F_OFD_SETLK, &all);
  flags_ = {};
}

void Queue::Notice(std::string_view leaf) {
  if (IsTicket(leaf) && leaf < TicketLeaf(arrival_)) earlier_.emplace(leaf);
}

void Queue::ListAgain() {
  for (const std::string& leaf : List(directory_)) Notice(leaf);
}

bool Queue::WantsAllOfOurs(const LockHolder& waiter) const {
  return std::ranges::all_of(stamp_.wish.locks, [&](uint64_t lock) {
    return CouldUse(waiter, lock, stamp_.wish.slots - 1);
  });
}

std::vector<LockHolder> Queue::Ahead(bool whole) {
  std::vector<LockHolder> ahead;
  for (auto next = earlier_.end(); next != earlier_.begin();) {
    std::optional<LockHolder> waiter = ReadHolder(PathIn(directory_, *--next), stamp_);
    const bool is_rival = waiter && std::ranges::any_of(stamp_.wish.locks, [&](uint64_t lock) {
                            return Wants(*waiter, lock);
                          });
    if (waiter && waiter->state == LockHolder::kDead) Break(*waiter);
    if (!is_rival || HasLeft(*waiter)) {
      next = earlier_.erase(next);
    } else if (!HasLapsed(*waiter)) {
      ahead.push_back(std::move(*waiter));
      if (!whole && WantsAllOfOurs(ahead.back())) break;
    }
  }
  return ahead;
}

}  // namespace shmwarden
