// Runs the user's program.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace shmwarden {

// Returns only if it cannot be run, having said why, with the exit status that a shell would give.
int Exec(const std::vector<std::string>& program);

// Runs `child` in a fork, passes signals on to it, reaps zombies, and returns its wait status.
int RunAndWatch(const std::function<int()>& child);
// Ends this process as that wait status says that the child ended, or returns its exit status.
int ExitLike(int wait_status);

// The Python that the user means: `chosen`, or the one installed beside us, or python3.
std::string ChoosePython(const std::string& chosen);

}  // namespace shmwarden
