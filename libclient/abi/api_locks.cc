// The C interface: locks and pick.
#include <memory>

#include "common/base/clock.h"
#include "common/sys/settings.h"
#include "libclient/abi/boundary.h"
#include "libclient/link/notice.h"
#include "libclient/locks/devices.h"
#include "libclient/locks/nesting.h"
#include "libclient/locks/pick.h"
#include "shmwarden/shmwarden.h"

using namespace shmwarden;

struct shmwarden_lock {
  Holding holding;
  std::vector<std::pair<int, std::string>> choices = {};  // Each with its index.
};

namespace {

// A parent that takes turns with its children is no fault, so this speaks only of the commands.
Status TellOfNesting(const Obstacles& obstacles) {
  if (const auto nesting = DescribeNesting(obstacles, IsCommandAbove)) TellUser(*nesting);
  return {};
}

WaitTerms Within(int64_t timeout_ms) {
  const bool for_ever = timeout_ms < 0 || timeout_ms > Duration::max() / 2 / 1ms;
  return {.deadline = for_ever ? kNever : SteadyNow() + timeout_ms * 1ms,
          .while_waiting = TellOfNesting};
}

Result<std::vector<std::string>> ChoicesOf(const shmwarden_pick_options& options) {
  const bool has_variable = options.variable != nullptr && *options.variable != '\0';
  if (options.choices == nullptr)
    return FindDevices(has_variable ? options.variable : settings::kCudaDevices.name);
  std::vector<std::string> names;
  for (size_t index = 0; index < options.choice_count; ++index)
    names.emplace_back(options.choices[index] != nullptr ? options.choices[index] : "");
  if (const auto warning = has_variable ? CheckAgainstGiven(names, options.variable) : std::nullopt)
    TellUser(*warning);
  return names;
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
    Result<Holding> holding = files->Acquire(Within(timeout_ms));
    SHMWARDEN_TRY(holding);
    TellIfUntracked();
    *lock = new shmwarden_lock{std::move(*holding)};
    return (*lock)->holding.slots.front().number();
  });
}

int shmwarden_lock_wait(const char* path, int slots, int64_t timeout_ms) {
  return Exported([&] {
    Result<SlotLock> files = LockAt(path, slots);
    return files.ok() ? files->AwaitFreeSlot(Within(timeout_ms)) : files.status();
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
                                 holder.is_at_work() ? 1 : 0,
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
  const char* const none = nullptr;  // Here a NULL does not ask for the GPUs.
  const shmwarden_pick_options options{.struct_size = sizeof options,
                                       .choices = count == 0 ? &none : choices,
                                       .choice_count = count,
                                       .prefix = prefix};
  return shmwarden_pick_with(options.choices != nullptr ? &options : nullptr, 0, lock);
}

int shmwarden_pick_with(const shmwarden_pick_options* options, int64_t timeout_ms,
                        shmwarden_lock** lock) {
  return Exported([&]() -> Result<int> {
    if (lock == nullptr) return NullArgument();
    *lock = nullptr;
    SHMWARDEN_TRY(CheckOptions(options));
    Result<std::vector<std::string>> choices = ChoicesOf(*options);
    SHMWARDEN_TRY(choices);
    const PickRequest request{.choices = std::move(*choices),
                              .prefix = options->prefix != nullptr ? options->prefix : "",
                              .most_users = options->max_users,
                              .count = options->count != 0 ? options->count : 1};
    Result<Picked> picked = PickLeastUsed(request, Within(timeout_ms));
    SHMWARDEN_TRY(picked);
    TellIfUntracked();
    std::unique_ptr<shmwarden_lock> held(new shmwarden_lock{std::move(picked->holding)});
    for (const size_t index : picked->choices)
      held->choices.emplace_back(static_cast<int>(index), request.choices[index]);
    *lock = held.release();
    return (*lock)->choices.front().first;
  });
}

const char* shmwarden_lock_choice(const shmwarden_lock* lock, size_t number, int* index) {
  if (lock == nullptr || number >= lock->choices.size()) return nullptr;
  if (index != nullptr) *index = lock->choices[number].first;
  return lock->choices[number].second.c_str();
}

int shmwarden_lock_release(shmwarden_lock* lock) {
  return Exported([&] {
    const std::unique_ptr<shmwarden_lock> owned(lock);
    return owned ? owned->holding.Release() : NullArgument();
  });
}
