// Runs the user's program.
#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "common/sys/settings.h"
#include "tracker/cli/wrapper_relay.h"

namespace shmwarden {

// Returns only if it cannot be run, having said why, with the exit status that a shell would give.
int Exec(const std::vector<std::string>& program, char* const* environment = environ);
// Puts `entry` at the start of a list such as PATH.
void Prepend(const settings::Setting& variable, const std::string& entry);
// If this command is itself under a run: has the preload library ignore the objects that it makes.
void StandPreloadAside(bool from_exec_too);

struct Watching {
  // The child is the user's program, and not a helper that stands before it. It then dies with us,
  // and gets no second copy of a signal that has reached it directly.
  bool is_program = true;
  pid_t helper = 0;  // If such a one stands before us.
  // We let go of what else we have inherited but stderr, and not only of stdin and stdout.
  bool drops_inherited = false;
  std::function<void(pid_t child)> after_fork;  // In the parent.
  // It is asked at each signal. If it says so, the wait ends with the status of a SIGKILL.
  std::function<bool()> gives_up;
  WrapperRelay* relay = nullptr;  // For the program's sake, it looks at the helper.
  // When the child has ended, and before we tidy up. `is_alone` says that we surely have no child
  // left but a helper of our own.
  std::function<void(int wait_status, bool is_alone)> at_once;
  bool only_execs = false;  // The child can then borrow our memory, which is quicker.
};
// Runs `child` in a fork, passes signals on to it, reaps zombies, and returns its wait status.
int RunAndWatch(const std::function<int()>& child, const Watching& watching);
// Ends this process as that wait status says that the child ended, or returns its exit status.
int ExitLike(int wait_status);

// The Python that the user means: `chosen`, or the one installed beside us, or python3.
std::string ChoosePython(const std::string& chosen);

}  // namespace shmwarden
