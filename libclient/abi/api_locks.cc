// The C interface: locks and pick.
#include <memory>

#include "common/base/clock.h"
#include "libclient/abi/boundary.h"
#include "libclient/locks/pick.h"
#include "shmwarden/shmwarden.h"

using namespace shmwarden;

struct shmwarden_lock {
  HeldSlot slot;
};

namespace {

SteadyTime DeadlineAfter(int64_t timeout_ms) {
  const bool for_ever = timeout_ms < 0 || timeout_ms > Duration::max() / 2 / 1ms;
  return for_ever ? kNever : SteadyNow() + timeout_ms * 1ms;
}

Result<SlotLock> LockAt(const char* path, int slots) {
  return path != nullptr ? SlotLock::At(path, slots) : NullArgument();
}

}  // namespace

int shmwarden_lock_acquire(const char* path, int slots, int64_t timeout_ms, shmwarden_lock** lock) {
  return Exported([&]() -> Result<int> {
    if (lock == nullptr) return NullArgument();
    *lock = nullptr;
    Result<SlotLock> files = LockAt(path, slots);
    SHMWARDEN_TRY(files);
    Result<HeldSlot> slot = files->Acquire(DeadlineAfter(timeout_ms));
    SHMWARDEN_TRY(slot);
    *lock = new shmwarden_lock{std::move(*slot)};
    return (*lock)->slot.number;
  });
}

int shmwarden_lock_wait(const char* path, int slots, int64_t timeout_ms) {
  return Exported([&] {
    Result<SlotLock> files = LockAt(path, slots);
    return files.ok() ? files->AwaitFreeSlot(DeadlineAfter(timeout_ms)) : files.status();
  });
}

int shmwarden_lock_holders(const char* path, int slots, int (*each)(const shmwarden_holder*, void*),
                           void* context) {
  return Exported([&]() -> Status {
    const Result<SlotLock> files = each != nullptr ? LockAt(path, slots) : NullArgument();
    SHMWARDEN_TRY(files);
    for (const auto& [slot, holder] : files->Holders()) {
      const LockStamp stamp = holder.stamp.value_or(LockStamp{});
      const std::string description = Describe(holder);
      const shmwarden_holder row{slot,
                                 stamp.process.pid,
                                 holder.state == LockHolder::kAlive ? 1 : 0,
                                 stamp.host.c_str(),
                                 stamp.command.c_str(),
                                 description.c_str()};
      const Result<int> stop = CallBack(each, row, context);
      if (!stop.ok() || *stop != 0) return stop.status();
    }
    return {};
  });
}

int shmwarden_pick(const char* const* choices, size_t count, const char* prefix,
                   shmwarden_lock** lock) {
  return Exported([&]() -> Result<int> {
    if (lock == nullptr || (choices == nullptr && count > 0)) return NullArgument();
    *lock = nullptr;
    std::vector<std::string> names;
    for (size_t index = 0; index < count; ++index) {
      names.emplace_back(choices[index] != nullptr ? choices[index] : "");
    }
    Result<Picked> picked = PickLeastUsed(names, prefix != nullptr ? prefix : "");
    SHMWARDEN_TRY(picked);
    *lock = new shmwarden_lock{std::move(picked->slot)};
    return static_cast<int>(picked->choice);
  });
}

int shmwarden_lock_release(shmwarden_lock* lock) {
  return Exported([&] {
    const std::unique_ptr<shmwarden_lock> owned(lock);
    return owned ? owned->slot.Release() : NullArgument();
  });
}
