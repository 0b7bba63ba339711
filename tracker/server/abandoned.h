// Finishes the work of scopes whose every process has gone, as after a container's restart.
#pragma once

#include "tracker/server/ledger.h"
#include "tracker/server/reclaimer.h"

namespace shmwarden {

// Their history and what they spare pass to `own`.
void SweepAbandonedScopes(Ledger& own, Reclaimer& reclaimer);

}  // namespace shmwarden
