#include "libclient/locks/lock.h"
#include <fmt/format.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/settings.h"
#include "libclient/link/session.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

constexpr Duration kLongWait = 5s;

Result<int> RunUnderLock(const Arguments& arguments) {
  const Result<int32_t> slots = ParseCount(arguments.Get("--slots", "1"), "--slots");
  const Result<Duration> timeout = ParseDuration(arguments.Get("--timeout", "0"), "--timeout");
  SHMWARDEN_TRY(slots);
  SHMWARDEN_TRY(timeout);
  Result<SlotLock> lock = SlotLock::At(arguments.Get("PATH"), *slots);
  SHMWARDEN_TRY(lock);

  const SteadyTime deadline = arguments.Has("--timeout") ? SteadyNow() + *timeout : kNever;
  Result<HeldSlot> slot = lock->Acquire(std::min(deadline, SteadyNow() + kLongWait));
  if (slot.Is(ETIMEDOUT) && SteadyNow() < deadline) {
    Complain("waiting; " + slot.error().message);
    slot = lock->Acquire(deadline);
  }
  if (slot.Is(ETIMEDOUT)) {
    Complain(slot.error().message);
    return kLockBusy;
  }
  SHMWARDEN_TRY(slot);
  settings::kSlot.Set(fmt::to_string(slot->number).c_str());
  const Fd sign_of_life = Session()->HoldAcrossExec();
  const int status = Exec(arguments.program);
  (void)slot->Release();
  return status;
}

}  // namespace

Command LockCommand() {
  return {"lock",
          "Run a command while it holds a lock that its death releases",
          "The slots are the files PATH.0 to PATH.(N-1), so it works beside programs that create "
          "those with O_EXCL. The command finds its slot's number in SHMWARDEN_SLOT.",
          {{"--slots", "N", "How many may hold it at once (1)"},
           {"--timeout", "DURATION", "Give up after so long; 0 does not wait"},
           {"PATH", "", "The lock's name", Option::kRequired}},
          RunUnderLock,
          true};
}

}  // namespace shmwarden
