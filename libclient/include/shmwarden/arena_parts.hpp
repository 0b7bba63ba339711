// What arena.hpp is made of. None of it is for programs to use, and none of it is in the segment,
// where an attacher that overruns its block could spoil it.
#ifndef SHMWARDEN_ARENA_PARTS_HPP_
#define SHMWARDEN_ARENA_PARTS_HPP_

#include <linux/mempolicy.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <new>
#include <set>
#include <utility>

namespace shmwarden {
inline namespace v1 {
namespace detail {

// While it lives, the pages that this thread reserves are spread over the NUMA nodes.
class Interleaving {
 public:
  explicit Interleaving(bool wanted)
      : active_(wanted &&
                syscall(SYS_get_mempolicy, nullptr, &allowed_, kBits, 0, MPOL_F_MEMS_ALLOWED) ==
                    0 &&
                syscall(SYS_get_mempolicy, &old_mode_, &old_nodes_, kBits, 0, 0) == 0 &&
                syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &allowed_, kBits) == 0) {}
  ~Interleaving() {
    if (active_) syscall(SYS_set_mempolicy, old_mode_, &old_nodes_, kBits);
  }
  Interleaving(const Interleaving&) = delete;
  Interleaving& operator=(const Interleaving&) = delete;

  // For the pages that are touched later, by any process.
  bool Apply(void* start, uint64_t bytes) const {
    return active_ && syscall(SYS_mbind, start, bytes, MPOL_INTERLEAVE, &allowed_, kBits, 0) == 0;
  }

 private:
  static constexpr uint64_t kBits = 1024;
  std::array<uint64_t, kBits / 64> allowed_{};
  std::array<uint64_t, kBits / 64> old_nodes_{};
  int old_mode_ = 0;
  bool active_;
};

// Hands out the smallest free piece of a range that fits, and joins the pieces that come back. It
// is not safe across threads. If it runs out of memory, it is left as it was.
class BestFit {
 public:
  BestFit(uint64_t start, uint64_t bytes)
      : pieces_{{start, {bytes, true}}}, free_{{bytes, start}} {}

  // Returns 0 if no piece fits.
  uint64_t Take(uint64_t bytes) {
    const auto best = free_.lower_bound({bytes, 0});
    if (best == free_.end()) return 0;
    const auto [length, start] = *best;
    if (length > bytes) pieces_.emplace(start + bytes, Piece{length - bytes, true});
    auto rest = free_.extract(best);
    rest.value() = {length - bytes, start + bytes};
    if (length > bytes) free_.insert(std::move(rest));
    pieces_.at(start) = {bytes, false};
    used_ += bytes;
    peak_ = std::max(peak_, used_);
    return start;
  }

  // False if no block starts there.
  bool GiveBack(uint64_t start) {
    auto piece = pieces_.find(start);
    if (piece == pieces_.end() || piece->second.is_free) return false;
    auto entry = free_.extract(free_.emplace(piece->second.bytes, start).first);
    used_ -= piece->second.bytes;
    piece->second.is_free = true;
    if (const auto next = std::next(piece); next != pieces_.end() && next->second.is_free) {
      free_.erase({next->second.bytes, next->first});
      piece->second.bytes += next->second.bytes;
      pieces_.erase(next);
    }
    if (piece != pieces_.begin() && std::prev(piece)->second.is_free) {
      const auto before = std::prev(piece);
      free_.erase({before->second.bytes, before->first});
      before->second.bytes += piece->second.bytes;
      pieces_.erase(std::exchange(piece, before));
    }
    entry.value() = {piece->second.bytes, piece->first};
    free_.insert(std::move(entry));
    return true;
  }

  uint64_t used() const { return used_; }
  uint64_t peak() const { return peak_; }
  uint64_t blocks() const { return pieces_.size() - free_.size(); }
  uint64_t largest_free() const { return free_.empty() ? 0 : free_.rbegin()->first; }

 private:
  struct Piece {
    uint64_t bytes;
    bool is_free;
  };

  std::map<uint64_t, Piece> pieces_;              // By their starts. They cover the range.
  std::set<std::pair<uint64_t, uint64_t>> free_;  // The length and the start of each free one.
  uint64_t used_ = 0;
  uint64_t peak_ = 0;
};

// Which one process may use its copy of the allocator. That is the creator. A daemon is a fork
// whose parent has gone, so then one fork may take over, if the parent has done nothing since the
// fork.
class Manager {
 public:
  Manager() {
    if (!is_set_up()) return;
    // A pid does not tell a fork from its parent if each is the first of its namespace.
    madvise(is_manager_.get(), 1, kWipeOnFork);
    shared_->manager = getpid();
    *is_manager_ = true;
  }

  bool is_set_up() const { return shared_ && is_manager_; }

  bool IsThisProcess() {
    const pid_t self = getpid();
    pid_t manager = shared_->manager;
    if (manager == self && *is_manager_) return true;
    if (PidNamespace() != pid_namespace_) return false;
    // The first look spares a worker the wait. The second is the one that counts.
    if (manager != self && IsCopyCurrent() && HasEnded(manager) && IsCopyCurrent())
      shared_->manager.compare_exchange_strong(manager, self);
    return *is_manager_ = shared_->manager == self;
  }

  // It stands around each use of the allocator, so that a fork during one has no current copy.
  class Use {
   public:
    explicit Use(Manager& manager) : manager_(manager) { ++manager.shared_->uses_begun; }
    ~Use() { ++manager_.uses_ended_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    Manager& manager_;
  };

 private:
  struct Shared {  // With forks, and with nobody else.
    std::atomic<pid_t> manager{0};
    std::atomic<uint64_t> uses_begun{0};
  };

  static constexpr int kWipeOnFork = 18;  // Older headers lack MADV_WIPEONFORK.

  struct Unmap {
    void operator()(void* page) const { munmap(page, 1); }
  };
  template <typename T>
  static std::unique_ptr<T, Unmap> InOwnPage(int sharing) {
    void* page = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    return std::unique_ptr<T, Unmap>(page != MAP_FAILED ? new (page) T() : nullptr);
  }

  bool IsCopyCurrent() const { return shared_->uses_begun == uses_ended_; }

  // In another one, a live creator would seem to have gone.
  static uint64_t PidNamespace() {
    struct stat facts {};
    return stat("/proc/self/ns/pid", &facts) == 0 ? facts.st_ino : 0;
  }

  // A daemon's parent may take a moment to exit.
  static bool HasEnded(pid_t pid) {
    constexpr int kPidfdOpen = 434;
    constexpr int kPatienceMs = 200;
    pollfd ended{static_cast<int>(syscall(kPidfdOpen, pid, 0)), POLLIN, 0};
    if (ended.fd < 0 && errno == ESRCH) return true;
    const bool has_fired = poll(&ended, 1, kPatienceMs) == 1;
    if (ended.fd >= 0) close(ended.fd);
    return has_fired || (kill(pid, 0) != 0 && errno == ESRCH);
  }

  std::unique_ptr<Shared, Unmap> shared_ = InOwnPage<Shared>(MAP_SHARED);
  std::unique_ptr<std::atomic<bool>, Unmap> is_manager_ = InOwnPage<std::atomic<bool>>(MAP_PRIVATE);
  std::atomic<uint64_t> uses_ended_{0};
  uint64_t pid_namespace_ = PidNamespace();
};

}  // namespace detail
}  // namespace v1
}  // namespace shmwarden

#endif  // SHMWARDEN_ARENA_PARTS_HPP_
