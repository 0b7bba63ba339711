// A tracked segment, split into pools that its creator allocates from. Attachers get offsets from
// the creator, and turn them into addresses. It needs Boost's headers; the library does not.
#ifndef SHMWARDEN_ARENA_HPP_
#define SHMWARDEN_ARENA_HPP_

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <boost/interprocess/mem_algo/rbtree_best_fit.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>
#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_set>
#include <variant>

#include "shmwarden/shmwarden.hpp"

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

}  // namespace detail

struct ArenaOptions {
  uint64_t bytes = 0;
  uint32_t pools = 1;
  bool interleave = false;  // Over the NUMA nodes, where the system allows.
  Lifetime lifetime = Lifetime::kDefault;
};

// Safe across threads. `kind` is Kind::kShm or Kind::kSysvShm.
class Arena {
 public:
  static Arena Create(Kind kind, const std::string& name, const ArenaOptions& options) {
    const uint64_t usable = options.bytes > kHeaderBytes ? options.bytes - kHeaderBytes : 0;
    const uint64_t pool_bytes =
        options.pools == 0 ? 0 : usable / options.pools / kAlignment * kAlignment;
    if (pool_bytes < kSmallestPool) {
      throw detail::Failure(EINVAL,
                            "an arena needs 1 or more pools, 4096 bytes for each, and 64 more");
    }
    const detail::Interleaving interleaving(options.interleave);
    Arena arena(IsPosix(kind) ? Segment(SharedMemory::Create(name, options.bytes, options.lifetime))
                              : Segment(SysvMemory::Create(name, options.bytes, options.lifetime)));
    arena.interleaved_ = interleaving.Apply(arena.base_, arena.size_);
    arena.pool_bytes_ = pool_bytes;
    for (uint64_t index = 0; index < options.pools; ++index) {
      char* start = arena.base_ + kHeaderBytes + index * pool_bytes;
      arena.pools_.emplace_back().allocator = new (start) Allocator(pool_bytes, 0);
    }
    arena.magic().store(kMagic, std::memory_order_release);
    return arena;
  }

  static Arena Attach(Kind kind, const std::string& name) {
    Arena arena(IsPosix(kind) ? Segment(SharedMemory::Attach(name))
                              : Segment(SysvMemory::Attach(name)));
    if (arena.size_ < kHeaderBytes || arena.magic().load(std::memory_order_acquire) != kMagic) {
      throw detail::Failure(EAGAIN, "'" + name + "' is not an arena, or is still being set up");
    }
    return arena;
  }

  // From the client's own pool, or if that is full from the next that has room. The offset is a
  // multiple of 64, and never 0. Throws ENOMEM if none has.
  uint64_t Allocate(uint64_t client, uint64_t bytes) {
    RequireCreator();
    for (size_t step = 0; step < pools_.size() && bytes < pool_bytes_; ++step) {
      Pool& pool = pools_[(client % pools_.size() + step) % pools_.size()];
      const std::lock_guard<std::mutex> lock(pool.mutex);
      if (void* block = pool.allocator->allocate(bytes)) {
        return *pool.blocks.insert(static_cast<uint64_t>(static_cast<char*>(block) - base_)).first;
      }
    }
    throw detail::Failure(ENOMEM, "the arena is full: no pool has " + std::to_string(bytes) +
                                      " free bytes in one piece; free some, or make it larger");
  }

  void Free(uint64_t offset) {
    RequireCreator();
    if (PoolOf(offset) < pools_.size()) {
      Pool& pool = pools_[PoolOf(offset)];
      const std::lock_guard<std::mutex> lock(pool.mutex);
      if (pool.blocks.erase(offset) == 1) return pool.allocator->deallocate(base_ + offset);
    }
    throw detail::Failure(EINVAL, "offset " + std::to_string(offset) +
                                      " is not allocated: it was freed already, or never was");
  }

  char* Address(uint64_t offset, uint64_t bytes = 1) const {
    if (offset >= kHeaderBytes && offset < size_ && bytes <= size_ - offset) return base_ + offset;
    throw detail::Failure(ERANGE, "offset " + std::to_string(offset) + " is outside the arena");
  }

  // Only the creator knows.
  size_t PoolOf(uint64_t offset) const {
    RequireCreator();
    return (offset - kHeaderBytes) / pool_bytes_;
  }
  std::string name() const {
    return std::visit([](auto& open) { return open.name(); }, segment_);
  }
  uint64_t size() const { return size_; }
  bool interleaved() const { return interleaved_; }
  void Remove() {
    std::visit([](auto& open) { open.Remove(); }, segment_);
  }

 private:
  static constexpr uint64_t kMagic = 0x31616e657261;  // "arena1"
  static constexpr uint64_t kAlignment = 64;
  static constexpr uint64_t kHeaderBytes = 64;
  static constexpr uint64_t kSmallestPool = 4096;

  using Segment = std::variant<SharedMemory, SysvMemory>;
  using Allocator =
      boost::interprocess::rbtree_best_fit<boost::interprocess::null_mutex_family,
                                           boost::interprocess::offset_ptr<void>, kAlignment>;
  struct Pool {
    std::mutex mutex;
    Allocator* allocator = nullptr;
    std::unordered_set<uint64_t> blocks;  // Outside the segment, where no attacher can spoil it.
  };

  explicit Arena(Segment segment)
      : segment_(std::move(segment)),
        base_(std::visit([](auto& open) { return open.data(); }, segment_)),
        size_(std::visit([](auto& open) { return open.size(); }, segment_)) {}

  static bool IsPosix(Kind kind) {
    if (kind == Kind::kShm || kind == Kind::kSysvShm) return kind == Kind::kShm;
    throw detail::Failure(EINVAL, "an arena's kind is kShm or kSysvShm");
  }
  void RequireCreator() const {
    if (pools_.empty()) throw detail::Failure(EPERM, "only an arena's creator manages its pools");
  }
  std::atomic<uint64_t>& magic() const { return *reinterpret_cast<std::atomic<uint64_t>*>(base_); }

  Segment segment_;
  char* base_;
  uint64_t size_;
  uint64_t pool_bytes_ = 0;
  bool interleaved_ = false;
  std::deque<Pool> pools_;
};

}  // namespace v1
}  // namespace shmwarden

#endif  // SHMWARDEN_ARENA_HPP_
