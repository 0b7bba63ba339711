#include "tracker/cli/program.h"
#include <fmt/format.h>

#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_facts.h"
#include "common/sys/installation.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/signal_probe.h"

namespace shmwarden {
namespace {

// Whoever kills the pid that they have started means the program.
void DieWith(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) kill(getpid(), SIGKILL);
}

// The other end of a pipe must see it close when the program closes it.
void LetGoOfDescriptors(const Watching& watching) {
  const Fd null = Open("/dev/null", O_RDWR);
  std::vector<int> numbers{STDIN_FILENO, STDOUT_FILENO};
  for (const std::string& name :
       watching.drops_inherited ? List("/proc/self/fd") : std::vector<std::string>()) {
    const int fd = ParseNumber<int>(name).value_or(0);
    // To close a file would drop the record locks that this process has brought through an exec.
    // A helper's fork has none.
    const auto facts = fd > STDERR_FILENO ? PeekAt(fd, "") : std::nullopt;
    if (facts && (!S_ISREG(facts->stx_mode) || watching.helper != 0)) numbers.push_back(fd);
  }
  for (const int fd : numbers) {
    // Our own are close-on-exec, and one of them can have the number of a stream that came closed.
    if (fcntl(fd, F_GETFD) == 0) dup2(null.get(), fd);
  }
}

// With `borrows_memory`, we stand still until the child has called exec or ended.
pid_t StartChild(bool borrows_memory, std::function<int()> body) {
  const auto run = [](void* function) -> int {
    _exit((*static_cast<std::function<int()>*>(function))());
  };
  if (borrows_memory) {
    // execvpe copies the arguments to the stack to run a script that has no #! line.
    constexpr size_t kStackBytes = size_t{8} << 20;
    const auto stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
    return clone(run, stack.get() + kStackBytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &body);
  }
  const pid_t pid = fork();
  return pid == 0 ? run(&body) : pid;
}

int AwaitSignal(const sigset_t& signals, siginfo_t& info, bool for_one_period) {
  const timespec period{.tv_nsec = WrapperRelay::kPeriod.count()};
  return sigtimedwait(&signals, &info, for_one_period ? &period : nullptr);
}

// A shell takes its terminal back only when the process that it has started stops, which is `job`.
// Anywhere else, whoever continues the program would not know to continue that too.
void StopJobWith(pid_t program, pid_t job) {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) == 1 || getpgid(job) != job) return;
  const pid_t foreground = tcgetpgrp(Open("/dev/tty", O_RDONLY | O_NONBLOCK).get());
  if (foreground > 0 && (foreground == job || foreground == getpgid(program))) kill(job, SIGTSTP);
}

void FollowStop(pid_t program, int number, const Watching& watching) {
  const bool wants_terminal = number == SIGTTIN || number == SIGTTOU;
  if (wants_terminal && watching.relay != nullptr && watching.relay->LendTerminal(program)) return;
  StopJobWith(program, watching.helper != 0 ? watching.helper : getpid());
}

// These go to the whole group.
bool IsFromTerminal(const siginfo_t& info) {
  return info.si_code == SI_KERNEL &&
         (info.si_signo == SIGINT || info.si_signo == SIGQUIT || info.si_signo == SIGWINCH);
}

void PassOn(const siginfo_t& info, pid_t child, const SignalProbe* probe,
            const Watching& watching) {
  const int number = info.si_signo;
  const bool is_relayed = watching.helper != 0 && info.si_pid == watching.helper;
  const auto route = is_relayed ? SignalProbe::kRelayed : SignalProbe::kDirect;
  if (probe != nullptr && watching.relay != nullptr && watching.relay->HasOwnGroup(child)) {
    kill(probe->HasReachedGroup(number, route) ? -child : child, number);
    return;
  }
  // The probe is asked first, or its own copy would later be taken for that of another signal.
  const bool has_it = (probe != nullptr && probe->HasAlsoReached(child, number, route)) ||
                      (IsFromTerminal(info) && getpgid(child) == getpgrp());
  if (!has_it) kill(child, number);
}

}  // namespace

int Exec(const std::vector<std::string>& program, char* const* environment) {
  std::vector<char*> words;
  words.reserve(program.size() + 1);
  for (const std::string& word : program) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  (void)fflush(stdout);
  execvpe(words[0], words.data(), environment);
  const int failure = errno;
  Complain(failure == ENOENT ? fmt::format("cannot run {}: command not found", Quoted(program[0]))
                             : SystemError("cannot run " + Quoted(program[0]), failure).message);
  return failure == ENOENT ? kNoSuchCommand : kCannotRun;
}

void Prepend(const settings::Setting& variable, const std::string& entry) {
  const std::string list = variable.Get();
  if ((list + ":").starts_with(entry + ":")) return;
  variable.Set((list.empty() ? entry : fmt::format("{}:{}", entry, list)).c_str());
}

void StandPreloadAside(bool from_exec_too) {
  void* found = dlsym(RTLD_DEFAULT, "shmwarden_preload_stand_aside");
  if (found != nullptr) reinterpret_cast<void (*)(int)>(found)(from_exec_too ? 1 : 0);
}

int RunAndWatch(const std::function<int()>& child, const Watching& watching) {
  sigset_t relayed;
  sigset_t before;
  sigfillset(&relayed);
  // Job control must stop this process too, or the shell would not get its terminal back.
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&relayed, number);
  sigprocmask(SIG_BLOCK, &relayed, &before);
  const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t pid = StartChild(watching.only_execs, [&] {
    if (watching.is_program) DieWith(parent);
    (void)signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return child();
  });
  if (pid < 0) {
    Complain(SystemError("cannot fork").message);
    return W_EXITCODE(kCannotRun, 0);
  }
  // A container's log is written through pid 1's descriptors, and its runtime signals pid 1 alone.
  if (parent != 1) LetGoOfDescriptors(watching);
  std::optional<SignalProbe> probe;
  if (watching.is_program && parent != 1) probe.emplace();
  if (watching.after_fork) watching.after_fork(pid);
  while (true) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (WIFSTOPPED(status)) {
        if (ended == pid && watching.is_program) FollowStop(pid, WSTOPSIG(status), watching);
      } else if (ended == pid) {
        if (watching.at_once) watching.at_once(status, probe && probe->IsOnlyChild());
        return status;
      } else if (probe) {
        probe->NoteReaped(ended);
      }
    }
    if (watching.gives_up && watching.gives_up()) return W_EXITCODE(0, SIGKILL);
    const SignalProbe* const its_probe = probe ? &*probe : nullptr;
    if (watching.relay != nullptr) watching.relay->Look(pid, its_probe);
    siginfo_t info{};
    const int number = AwaitSignal(relayed, info, watching.relay != nullptr);
    if (number > 0 && number != SIGCHLD) PassOn(info, pid, its_probe, watching);
  }
}

int ExitLike(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  (void)signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  kill(getpid(), number);
  return 128 + number;  // Pid 1 is deaf to its own signals.
}

std::string ChoosePython(const std::string& chosen) {
  if (!chosen.empty()) return chosen;
  const Result<std::string> own = FindOwnPython();
  return own.ok() ? *own : "python3";
}

}  // namespace shmwarden
