// A tracked segment, split into pools that its creator allocates from. Attachers get offsets from
// the creator, and turn them into addresses. Failures are reported as in shmwarden.hpp, except that
// shmwarden_last_error() has only those of the segment itself.
#ifndef SHMWARDEN_ARENA_HPP_
#define SHMWARDEN_ARENA_HPP_

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

#include "shmwarden/arena_parts.hpp"
#include "shmwarden/shmwarden.hpp"

namespace shmwarden {
inline namespace v1 {
// A program can be linked with code that was built for another layout of these types.
inline namespace arena2 {

struct ArenaOptions {
  uint64_t bytes = 0;
  uint32_t pools = 1;
  bool interleave = false;  // Over the NUMA nodes, where the system allows.
  Lifetime lifetime = Lifetime::kDefault;
  unsigned mode = 0;  // As in CreateOptions.
};

// Sizes are in bytes, and count each block as rounded up to 64.
struct PoolStatistics {
  uint64_t capacity = 0;
  uint64_t used = 0;
  uint64_t peak = 0;  // The most that has been used.
  uint64_t blocks = 0;
  uint64_t largest_free = 0;  // The largest block that could be allocated now.
};

struct ArenaStatistics {
  PoolStatistics total;  // Its peak is the sum of the pools' peaks.
  std::vector<PoolStatistics> pools;
  uint64_t refusals = 0;  // Allocations that found no room.
};

// Safe across threads. `kind` is Kind::kShm or Kind::kSysvShm.
//
// Allocate, Free and Statistics are the creator's alone, and fail with EPERM in an attacher or a
// fork. Once the creator has ended, one fork can take its place, as a daemon does.
class Arena {
 public:
  SHMWARDEN_NODISCARD static Arena Create(Kind kind, const std::string& name,
                                          const ArenaOptions& options) {
    return Unwrap(CreateOrFail(kind, name, options, nullptr));
  }
  SHMWARDEN_NODISCARD static std::optional<Arena> Create(Kind kind, const std::string& name,
                                                         const ArenaOptions& options,
                                                         std::error_code& error) {
    return CreateOrFail(kind, name, options, &error);
  }
  SHMWARDEN_NODISCARD static Arena Attach(Kind kind, const std::string& name) {
    return Unwrap(AttachOrFail(kind, name, false, nullptr));
  }
  SHMWARDEN_NODISCARD static std::optional<Arena> Attach(Kind kind, const std::string& name,
                                                         std::error_code& error) {
    return AttachOrFail(kind, name, false, &error);
  }
  // A write to one of its addresses is then a fault.
  SHMWARDEN_NODISCARD static Arena AttachReadOnly(Kind kind, const std::string& name) {
    return Unwrap(AttachOrFail(kind, name, true, nullptr));
  }
  SHMWARDEN_NODISCARD static std::optional<Arena> AttachReadOnly(Kind kind, const std::string& name,
                                                                 std::error_code& error) {
    return AttachOrFail(kind, name, true, &error);
  }

  // From the client's own pool, or if that is full from the next that has room. The offset is a
  // multiple of 64, and is 0 only with an error. That is ENOMEM if no pool has room.
  SHMWARDEN_NODISCARD uint64_t Allocate(uint64_t client, uint64_t bytes) {
    return AllocateOrFail(client, bytes, nullptr);
  }
  SHMWARDEN_NODISCARD uint64_t Allocate(uint64_t client, uint64_t bytes, std::error_code& error) {
    return AllocateOrFail(client, bytes, &error);
  }
  void Free(uint64_t offset) { FreeOrFail(offset, nullptr); }
  void Free(uint64_t offset, std::error_code& error) { FreeOrFail(offset, &error); }
  SHMWARDEN_NODISCARD ArenaStatistics Statistics() const { return CountOrFail(nullptr); }
  SHMWARDEN_NODISCARD ArenaStatistics Statistics(std::error_code& error) const {
    return CountOrFail(&error);
  }

  SHMWARDEN_NODISCARD char* Address(uint64_t offset, uint64_t bytes = 1) const {
    return AddressOrFail(offset, bytes, nullptr);
  }
  SHMWARDEN_NODISCARD char* Address(uint64_t offset, uint64_t bytes, std::error_code& error) const {
    return AddressOrFail(offset, bytes, &error);
  }

  // An attacher does not know.
  SHMWARDEN_NODISCARD size_t PoolOf(uint64_t offset) const {
    if (!allocator_) RefuseStranger(nullptr);
    return (offset - kHeaderBytes) / allocator_->pool_bytes;
  }
  SHMWARDEN_NODISCARD std::string name() const { return shmwarden_name(segment_.get()); }
  SHMWARDEN_NODISCARD uint64_t size() const { return size_; }
  SHMWARDEN_NODISCARD bool interleaved() const { return interleaved_; }
  void Remove() { detail::Succeeded(shmwarden_remove(segment_.get())); }
  void Remove(std::error_code& error) {
    detail::Succeeded(shmwarden_remove(segment_.get()), &error);
  }
  // What Scoped does.
  bool RemoveIfOwner() noexcept {
    return segment_ && shmwarden_remove_if_owner(segment_.get()) == 1;
  }

 private:
  static constexpr uint64_t kMagic = 0x31616e657261;  // "arena1"
  static constexpr uint64_t kAlignment = 64;
  static constexpr uint64_t kHeaderBytes = 64;
  static constexpr uint64_t kSmallestPool = 4096;

  struct Pool {
    Pool(uint64_t start, uint64_t bytes) : blocks(start, bytes) {}
    std::mutex mutex;
    detail::BestFit blocks;
  };
  struct Allocator {
    detail::Manager manager;
    uint64_t pool_bytes = 0;
    std::deque<Pool> pools;
    std::atomic<uint64_t> refusals{0};
  };

  Arena() = default;
  // With no error to set, a failure has thrown or aborted, so there is an arena.
  static Arena Unwrap(std::optional<Arena> arena) { return arena ? std::move(*arena) : Arena(); }

  bool Open(Kind kind, const std::string& name, shmwarden_opening opening,
            const CreateOptions& options, bool read_only, std::error_code* error) {
    if (kind != Kind::kShm && kind != Kind::kSysvShm) {
      detail::Fail(error, EINVAL, "an arena's kind is kShm or kSysvShm");
      return false;
    }
    segment_.reset(detail::Open(kind, name, opening, options, read_only, error));
    if (!segment_) return false;
    base_ = static_cast<char*>(shmwarden_data(segment_.get()));
    size_ = shmwarden_size(segment_.get());
    return true;
  }

  static std::optional<Arena> CreateOrFail(Kind kind, const std::string& name,
                                           const ArenaOptions& options, std::error_code* error) {
    const uint64_t usable = options.bytes > kHeaderBytes ? options.bytes - kHeaderBytes : 0;
    const uint64_t pool_bytes =
        options.pools == 0 ? 0 : usable / options.pools / kAlignment * kAlignment;
    if (pool_bytes < kSmallestPool) {
      detail::Fail(error, EINVAL,
                   "an arena needs 1 or more pools, 4096 bytes for each, and 64 more");
      return std::nullopt;
    }
    Arena arena;
    arena.allocator_ = std::make_unique<Allocator>();
    if (!arena.allocator_->manager.is_set_up()) {
      detail::Fail(error, ENOMEM, "there is no memory for the arena's allocator");
      return std::nullopt;
    }
    const CreateOptions segment{options.bytes, options.lifetime, options.mode};
    const detail::Interleaving interleaving(options.interleave);
    if (!arena.Open(kind, name, SHMWARDEN_CREATE, segment, false, error)) return std::nullopt;
    arena.interleaved_ = interleaving.Apply(arena.base_, arena.size_);
    arena.allocator_->pool_bytes = pool_bytes;
    for (uint64_t index = 0; index < options.pools; ++index)
      arena.allocator_->pools.emplace_back(kHeaderBytes + index * pool_bytes, pool_bytes);
    arena.magic().store(kMagic, std::memory_order_release);
    return arena;
  }

  static std::optional<Arena> AttachOrFail(Kind kind, const std::string& name, bool read_only,
                                           std::error_code* error) {
    Arena arena;
    if (!arena.Open(kind, name, SHMWARDEN_ATTACH, {}, read_only, error)) return std::nullopt;
    if (arena.size_ >= kHeaderBytes && arena.magic().load(std::memory_order_acquire) == kMagic)
      return arena;
    detail::Fail(error, EAGAIN, "'" + name + "' is not an arena, or is still being set up");
    return std::nullopt;
  }

  static void RefuseStranger(std::error_code* error) {
    detail::Fail(
        error, EPERM,
        "only an arena's creator manages its pools; an attacher or a fork must ask that process");
  }
  bool MayManage(std::error_code* error) const {
    if (error != nullptr) error->clear();
    if (allocator_ && allocator_->manager.IsThisProcess()) return true;
    RefuseStranger(error);
    return false;
  }

  uint64_t AllocateOrFail(uint64_t client, uint64_t bytes, std::error_code* error) {
    if (!MayManage(error)) return 0;
    const detail::Manager::Use use(allocator_->manager);
    std::deque<Pool>& pools = allocator_->pools;
    for (size_t step = 0; step < pools.size() && bytes <= allocator_->pool_bytes; ++step) {
      const uint64_t rounded =
          (std::max<uint64_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
      Pool& pool = pools[(client % pools.size() + step) % pools.size()];
      const std::lock_guard<std::mutex> lock(pool.mutex);
      if (const uint64_t offset = pool.blocks.Take(rounded)) return offset;
    }
    ++allocator_->refusals;
    if (bytes > allocator_->pool_bytes) {
      detail::Fail(error, ENOMEM,
                   "a pool has only " + std::to_string(allocator_->pool_bytes) +
                       " bytes; give the arena more bytes, or fewer pools");
      return 0;
    }
    detail::Fail(error, ENOMEM,
                 "the arena is full: no pool has " + std::to_string(bytes) +
                     " free bytes in one piece; free some, or make it larger");
    return 0;
  }

  void FreeOrFail(uint64_t offset, std::error_code* error) {
    if (!MayManage(error)) return;
    const detail::Manager::Use use(allocator_->manager);
    if (PoolOf(offset) < allocator_->pools.size()) {
      Pool& pool = allocator_->pools[PoolOf(offset)];
      const std::lock_guard<std::mutex> lock(pool.mutex);
      if (pool.blocks.GiveBack(offset)) return;
    }
    detail::Fail(error, EINVAL,
                 "offset " + std::to_string(offset) +
                     " is not allocated: it was freed already, or never was");
  }

  ArenaStatistics CountOrFail(std::error_code* error) const {
    ArenaStatistics all;
    if (!MayManage(error)) return all;
    const detail::Manager::Use use(allocator_->manager);
    for (Pool& pool : allocator_->pools) {
      const std::lock_guard<std::mutex> lock(pool.mutex);
      const PoolStatistics one{allocator_->pool_bytes, pool.blocks.used(), pool.blocks.peak(),
                               pool.blocks.blocks(), pool.blocks.largest_free()};
      all.pools.push_back(one);
      all.total.capacity += one.capacity;
      all.total.used += one.used;
      all.total.peak += one.peak;
      all.total.blocks += one.blocks;
      all.total.largest_free = std::max(all.total.largest_free, one.largest_free);
    }
    all.refusals = allocator_->refusals;
    return all;
  }

  char* AddressOrFail(uint64_t offset, uint64_t bytes, std::error_code* error) const {
    if (error != nullptr) error->clear();
    if (offset >= kHeaderBytes && offset < size_ && bytes <= size_ - offset) return base_ + offset;
    detail::Fail(error, ERANGE, "offset " + std::to_string(offset) + " is outside the arena");
    return nullptr;
  }

  std::atomic<uint64_t>& magic() const { return *reinterpret_cast<std::atomic<uint64_t>*>(base_); }

  std::unique_ptr<shmwarden_object, void (*)(shmwarden_object*)> segment_{nullptr, shmwarden_close};
  char* base_ = nullptr;
  uint64_t size_ = 0;
  bool interleaved_ = false;
  std::unique_ptr<Allocator> allocator_;  // An attacher has none.
};

}  // namespace arena2
}  // namespace v1
}  // namespace shmwarden

#endif  // SHMWARDEN_ARENA_HPP_
