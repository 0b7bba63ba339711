#include "tracker/cli/command.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

Result<int> Sweep(const Arguments& /*arguments*/) {
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  SHMWARDEN_TRY(remote->Sweep({.hurry = true}));
  return kSuccess;
}

}  // namespace

Command SweepCommand() {
  return {"sweep",
          "Reclaim all that is due, and wait until it has gone",
          "It starts a tracker if need be. Use it in a job's epilog.",
          {},
          Sweep};
}

}  // namespace shmwarden
