// Asks `shmwarden node`, which tells root of all objects, and any other user of their own.
#pragma once

#include <optional>
#include <vector>

#include "tracker/node/messages.h"

namespace shmwarden {

struct NodeAnswer {
  NodeStatus status;
  bool shares_our_pids = false;
  std::vector<MakerView> makers;
};

// Nothing if none runs, or if it does not answer in time.
std::optional<NodeAnswer> AskNode(const NodeQuestion& question);

}  // namespace shmwarden
