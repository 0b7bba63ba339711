#include "tracker/cli/slot_command.h"

#include "libclient/locks/nesting.h"
#include "tracker/cli/keeper.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

constexpr Duration kLongWait = 5s;

// Any other parent may end without waiting for us.
bool CannotEndBeforeUs(const LockHolder& holder) {
  return IsCommandAbove(holder) && holder.is_in_sight && IsCommandOf(holder.stamp->process.pid);
}

}  // namespace

Option SlotTimeoutOption() {
  return {"--timeout", "DURATION", "Give up after so long, with status 75; 0 does not wait"};
}

Result<WaitTerms> WaitTermsFor(const Arguments& arguments) {
  const Result<Duration> timeout = ParseDuration(arguments.Get("--timeout", "0"), "--timeout");
  SHMWARDEN_TRY(timeout);
  const SteadyTime start = SteadyNow();
  const auto explain = [start, has_spoken = false](const Obstacles& obstacles) mutable -> Status {
    if (auto deadlock = DescribeNesting(obstacles, CannotEndBeforeUs))
      return Error{kTimedOut, std::move(*deadlock)};
    if (has_spoken) return {};
    const std::optional<std::string> nesting = DescribeNesting(obstacles, IsAbove);
    has_spoken = nesting || SteadyNow() - start >= kLongWait;
    if (has_spoken) Complain(nesting ? "warning: " + *nesting : "waiting; " + Describe(obstacles));
    return {};
  };
  return WaitTerms{.deadline = arguments.Has("--timeout") ? start + *timeout : kNever,
                   .reach = Reach::kForks,
                   .while_waiting = explain};
}

int RunWithSlots(Holding& holding, const std::vector<std::string>& program) {
  TellDescendantsOfHolder();
  Keeping keeping{.let_go = [&] {
    for (HeldSlot& slot : holding.slots) slot.ReleaseInFork();
  }};
  for (const HeldSlot& slot : holding.slots) keeping.descriptors.push_back(slot.descriptor());
  return RunWithKeeper(program, keeping);
}

}  // namespace shmwarden
