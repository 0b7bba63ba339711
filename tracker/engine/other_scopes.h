// Tells the user's other scopes that an object has a new owner here, since one of them may be about
// to remove it.
//
// Their trackers could be stopped or dead, so we do not ask them. We leave each a journal, which it
// must read before it removes anything more. In that, a process that never was takes the object,
// and then forgets it.
#pragma once

#include <span>

#include "common/sys/state_dir.h"
#include "tracker/core/host.h"

namespace shmwarden {

void TellOtherScopes(const StatePlace& place, std::span<const Takeover> takeovers);

}  // namespace shmwarden
