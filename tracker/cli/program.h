// Runs the user's program.
#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "common/sys/settings.h"

namespace shmwarden {

// Returns only if it cannot be run, having said why, with the exit status that a shell would give.
int Exec(const std::vector<std::string>& program, char* const* environment = environ);
// Puts `entry` at the start of a list such as PATH.
void Prepend(const settings::Setting& variable, const std::string& entry);
// If this command is itself under a run: has the preload library ignore the objects that it makes.
void StandPreloadAside(bool from_exec_too);

// Runs `child` in a fork, passes signals on to it, reaps zombies, and returns its wait status.
// `after_fork` is then called in the parent. At each signal `gives_up` is asked, and if it says
// so, the wait ends with the status of a SIGKILL.
int RunAndWatch(const std::function<int()>& child, const std::function<void()>& after_fork = {},
                const std::function<bool()>& gives_up = {});
// Ends this process as that wait status says that the child ended, or returns its exit status.
int ExitLike(int wait_status);

// The Python that the user means: `chosen`, or the one installed beside us, or python3.
std::string ChoosePython(const std::string& chosen);

}  // namespace shmwarden
