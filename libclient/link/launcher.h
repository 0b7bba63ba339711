// Reaches the tracker of a scope, and starts it if none runs.
#pragma once

#include <cstdint>

#include "libclient/link/channel.h"

namespace shmwarden {

Result<Channel> ReachTracker(const StatePlace& place, SteadyTime deadline);
enum class Patience : uint8_t {
  kUntilDeadline,
  // A running tracker leaves a sign each second. Without this, each new worker would wait in its
  // turn for one that is stopped.
  kWhileItTicks,
};

// On a connection of its own. Asks again if the tracker ends before it has answered.
// `enclosed` is a descriptor that goes with the request.
Result<Reply> AskTracker(const StatePlace& place, const Request& request, SteadyTime deadline,
                         Patience patience = Patience::kUntilDeadline, int enclosed = -1);
enum class MayMove : uint8_t { kNo, kYes };
struct Greeting {
  MayMove may_move = MayMove::kYes;
  Patience patience = Patience::kUntilDeadline;
};

// Returns once the tracker has recovered. One from an older release is first replaced, and so is
// one in a sandbox, from which it cannot see our files. If that one has other clients whom we could
// serve no better, `place` becomes the private scope.
Status GreetTracker(StatePlace& place, SteadyTime deadline, Greeting how = {});

}  // namespace shmwarden
