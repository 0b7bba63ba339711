// Reaches the tracker of a scope, and starts it if none runs.
#pragma once

#include <cstdint>

#include "libclient/link/channel.h"

namespace shmwarden {

Result<Channel> ReachTracker(const StatePlace& place, SteadyTime deadline);
// On a connection of its own. Asks again if the tracker ends before it has answered.
Result<Reply> AskTracker(const StatePlace& place, const Request& request, SteadyTime deadline);
// Returns once the tracker has recovered. One from an older release is first replaced.
Status GreetTracker(const StatePlace& place, SteadyTime deadline);

}  // namespace shmwarden
