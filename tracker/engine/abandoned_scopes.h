// Finishes the work of scopes whose every process has gone, as after a container's restart.
//
// Pids mean nothing across namespaces, so here the proof of death is that all locks are free. That
// is weaker than a pidfd, which is why the gate also spares whatever is still open or mapped.
#pragma once

#include "common/sys/state_dir.h"
#include "tracker/engine/engine.h"

namespace shmwarden {

// Their history and what they spare pass to `own`, the engine of the scope at `place`.
void SweepAbandonedScopes(const StatePlace& place, Engine& own);

}  // namespace shmwarden
