// Finishes the work of scopes whose every process has gone, as after a container's restart.
//
// Pids mean nothing across namespaces, so here the sign of death is that all locks are free. That
// is weaker than a pidfd, which is why the gate also spares whatever is still in use. And it says
// nothing of an owner that held no lock, whose objects stay unless we can see that it has gone.
#pragma once

#include "common/sys/state_dir.h"
#include "tracker/engine/engine.h"

namespace shmwarden {

// Their history and their resources pass to `own`, the engine of the scope at `place`, which then
// reclaims what is due.
void SweepAbandonedScopes(const StatePlace& place, Engine& own);

}  // namespace shmwarden
