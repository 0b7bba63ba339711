#include "tracker/cli/wrapper_relay.h"

#include <unistd.h>

#include <csignal>

#include "common/sys/file_facts.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

bool IsPipe(int fd) {
  const auto facts = StatAt(fd, "");
  return facts && S_ISFIFO(facts->stx_mode);
}

// Says whether `from` had the terminal, and `to` has it now.
bool PassTerminal(pid_t from, pid_t to) {
  const Fd terminal = Open("/dev/tty", O_RDONLY | O_NONBLOCK);
  if (tcgetpgrp(terminal.get()) != from) return false;
  (void)signal(SIGTTOU, SIG_IGN);  // We are in the background.
  return tcsetpgrp(terminal.get(), to) == 0;
}

}  // namespace

WrapperRelay::WrapperRelay(pid_t wrapper)
    : wrapper_(wrapper),
      session_(getsid(0)),
      leads_group_(getpgrp() == wrapper),
      is_in_pipeline_(IsPipe(STDOUT_FILENO) || IsPipe(STDERR_FILENO)) {}

bool WrapperRelay::HasOwnGroup(pid_t command) const {
  return leads_group_ && getpgid(command) == command && getsid(command) == session_;
}

void WrapperRelay::Send(pid_t command, int number) const {
  kill(HasOwnGroup(command) ? -command : command, number);
}

void WrapperRelay::Look(pid_t command, const SignalProbe* probe) {
  if (getppid() != wrapper_) {
    if (std::exchange(has_killed_command_, true)) return;
    const bool was_for_group = HasOwnGroup(command) && probe != nullptr && probe->HasBeenKilled();
    kill(was_for_group ? -command : command, SIGKILL);
  } else if (!ReadStat(wrapper_).value_or(ProcessStat{}).stopped) {
    stopped_since_.reset();
    LendTerminal(command);
    if (std::exchange(has_stopped_command_, false)) Send(command, SIGCONT);
  } else if (!stopped_since_) {
    stopped_since_ = SteadyNow();  // After Ctrl-Z the command gets time to stop in its own way.
  } else if (SteadyNow() - *stopped_since_ >= kPeriod &&
             !std::exchange(has_stopped_command_, true)) {
    Send(command, SIGSTOP);
  }
}

bool WrapperRelay::LendTerminal(pid_t command) {
  // The rest of a pipeline, such as a pager, is in the wrapper's group and may need the terminal.
  if (is_in_pipeline_ || !HasOwnGroup(command) || !PassTerminal(wrapper_, command)) return false;
  has_lent_terminal_ = true;
  Send(command, SIGCONT);
  return true;
}

void WrapperRelay::TakeTerminalBack(pid_t command) const {
  if (has_lent_terminal_) PassTerminal(command, wrapper_);
}

}  // namespace shmwarden
