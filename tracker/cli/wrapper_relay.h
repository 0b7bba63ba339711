// Has a keeper's command feel what no relayed signal tells it: that the wrapper above the keeper
// has been killed or stopped, or has been given the terminal.
#pragma once

#include <sys/types.h>

#include <optional>

#include "common/base/clock.h"
#include "tracker/cli/signal_probe.h"

namespace shmwarden {

class WrapperRelay {
 public:
  static constexpr Duration kPeriod = 200ms;

  // REQUIRES: we are still in the wrapper's process group, and have its streams.
  explicit WrapperRelay(pid_t wrapper);

  // A command that makes a process group of its own, as `timeout` does, would have stayed where it
  // was if it had the pid of a wrapper that leads a group. Its group then stands for that one.
  bool HasOwnGroup(pid_t command) const;
  // Call it at each signal, and once in each period.
  void Look(pid_t command, const SignalProbe* probe);
  // Says whether it has, and has then continued the command's group.
  bool LendTerminal(pid_t command);
  void TakeTerminalBack(pid_t command) const;

 private:
  void Send(pid_t command, int number) const;

  pid_t wrapper_;
  pid_t session_;
  bool leads_group_;
  bool is_in_pipeline_;
  std::optional<SteadyTime> stopped_since_;
  bool has_stopped_command_ = false;
  bool has_killed_command_ = false;
  bool has_lent_terminal_ = false;
};

}  // namespace shmwarden
