// Asks `shmwarden node`, which tells root of all objects, and any other user of their own.
#pragma once

#include <vector>

#include "common/base/result.h"
#include "tracker/node/messages.h"

namespace shmwarden {

struct NodeAnswer {
  NodeStatus status;
  bool shares_our_pids = false;
  bool is_whole = false;
  std::vector<MakerView> makers;
};

// Fails with kNotFound if none runs. Any other error means that one may run, and know more.
Result<NodeAnswer> AskNode(const NodeQuestion& question);

}  // namespace shmwarden
