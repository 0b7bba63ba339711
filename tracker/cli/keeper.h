// Runs a command for `lock`, `pick` and `stage`, which hold something for as long as its work
// lasts.
//
// This process stays, as the "wrapper": it has the pid that the user knows, passes signals on, and
// ends as the command does. Below it stands a "keeper", and below that the command. The keeper is a
// subreaper, so no descendant can get away by a new session or a double fork. It has its own
// process group and outlives a SIGKILL for the wrapper, which it passes on. It is the one to let
// go.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace shmwarden {

struct Keeping {
  // The command inherits copies of these, whose locks then outlast even a killed keeper.
  std::vector<int> descriptors;
  // The work lasts until the command's descendants have ended, also if it has exited by itself.
  // Otherwise that holds only if it was killed.
  bool always_awaits_descendants = false;
  std::function<void()> let_go;  // It is called in the keeper.
};

// Returns the exit status, or ends by the signal that has ended the command.
int RunWithKeeper(const std::vector<std::string>& program, const Keeping& keeping);

// Whether this very process is the command of that wrapper.
bool IsCommandOf(int32_t wrapper);

}  // namespace shmwarden
