#include "libclient/locks/lock.h"
#include <fmt/format.h>

#include "common/sys/settings.h"
#include "tracker/cli/command.h"
#include "tracker/cli/lock_status.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/slot_command.h"

namespace shmwarden {
namespace {

Result<int> RunUnderLock(const Arguments& arguments) {
  const Result<int32_t> slots = ParseCount(arguments.Get("--slots", "1"), "--slots");
  const Result<WaitTerms> terms = WaitTermsFor(arguments);
  SHMWARDEN_TRY(slots);
  SHMWARDEN_TRY(terms);
  Result<SlotLock> lock = SlotLock::At(arguments.Get("PATH"), *slots);
  SHMWARDEN_TRY(lock);
  if (arguments.Has("--status")) {
    PrintLockStatus(*lock, arguments.Has("--json"));
    return kSuccess;
  }
  if (arguments.Has("--json")) return Error{kBadRequest, "--json goes with --status"};

  Result<Holding> holding = lock->Acquire(*terms);
  if (!holding.ok()) return ExitAfterWait(holding.error());
  settings::kSlot.Set(fmt::to_string(holding->slots.front().number()).c_str());
  return RunWithSlots(*holding, arguments.program);
}

}  // namespace

Command LockCommand() {
  return {"lock",
          "Run a command while it holds a lock that its death releases",
          "The slots are the files PATH.0 to PATH.(N-1), so it works beside programs that create "
          "those with O_EXCL. Waiters are served in order. The command finds its slot's number in "
          "SHMWARDEN_SLOT. If it is killed, the slot stays taken until its children have ended.",
          {{"--slots", "N", "How many may hold it at once (1)"},
           SlotTimeoutOption(),
           {.name = "--status",
            .help = "Show who holds it and who waits, and run no command",
            .replaces_program = true},
           {"--json", "", "With --status, print JSON"},
           {"PATH", "", "The lock's name", Option::kRequired}},
          RunUnderLock,
          true};
}

}  // namespace shmwarden
