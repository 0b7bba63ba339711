#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/log.h"
#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/installation.h"
#include "schema/glob.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/node/node.h"

namespace shmwarden {
namespace {

Result<std::string> GlobForNames(std::string_view typed) {
  std::string_view glob = typed;
  if (IsAtOrAbove(kShmDirectory, glob)) glob.remove_prefix(kShmDirectory.size());
  if (glob.starts_with('/')) glob.remove_prefix(1);
  if (!glob.empty() && glob.find('/') == std::string_view::npos) return std::string(glob);
  return Error{kBadRequest, fmt::format("node sees only the top of /dev/shm, so --reclaim takes a "
                                        "name such as '*' or 'torch_*', not {}",
                                        Quoted(typed))};
}

Result<NodeOptions> ReadNodeOptions(const Arguments& arguments) {
  if (arguments.Has("--reclaim") && !arguments.Has("--cgroup")) {
    return Error{kBadRequest,
                 "--reclaim needs --cgroup, which says whose end an object is to go with; for "
                 "Slurm, --cgroup 'job_[0-9]*'"};
  }
  NodeOptions options{.cgroups = arguments.All("--cgroup")};
  for (const std::string& typed : arguments.All("--reclaim")) {
    const Result<std::string> glob = GlobForNames(typed);
    SHMWARDEN_TRY(glob);
    options.reclaim.push_back(*glob);
  }
  for (const auto* globs : {&options.reclaim, &options.cgroups}) {
    for (const std::string& glob : *globs) {
      if (HasChoice(glob))
        return Error{
            kBadRequest,
            fmt::format("a glob has no braces, as {} has; give the flag once for each choice",
                        Quoted(glob))};
      if (glob.find_first_not_of('/') == std::string::npos)
        return Error{kBadRequest,
                     "the root cgroup never ends; give --cgroup a glob such as 'job_[0-9]*'"};
    }
  }
  return options;
}

// Each job and each client takes one.
void RaiseLimitOnDescriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// It exits at once if root has one already, and otherwise when it is stopped or we end.
pid_t StartOwnTracker() {
  const Result<std::string> program = FindProgram();
  if (!program.ok()) return -1;
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGINT);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (getppid() == parent)
    execl(program->c_str(), "shmwarden", "serve", "--idle", "never", nullptr);
  _exit(kCannotRun);
}

Result<int> RunNode(const Arguments& arguments) {
  const Result<NodeOptions> options = ReadNodeOptions(arguments);
  SHMWARDEN_TRY(options);
  if (geteuid() != 0)
    return Error{kForbidden,
                 "node needs root, since no other user may learn from fanotify who makes a file; "
                 "run it with sudo"};
  SetLogSink([](LogLevel level, std::string_view line) {
    Complain(fmt::format("node: {}{}", level == LogLevel::kWarning ? "warning: " : "", line));
  });
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const Fd stop(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!stop) return SystemError("cannot wait for signals");
  RaiseLimitOnDescriptors();
  const Result<std::unique_ptr<Node>> node = Node::Open(*options);
  SHMWARDEN_TRY(node);
  pid_t tracker = StartOwnTracker();
  const Status ran = (*node)->Run(stop, [&] {
    if (tracker > 0 && waitpid(tracker, nullptr, WNOHANG) == tracker) tracker = 0;
  });
  if (tracker > 0 && kill(tracker, SIGINT) == 0) waitpid(tracker, nullptr, 0);
  SHMWARDEN_TRY(ran);
  return kSuccess;
}

}  // namespace

Command NodeCommand() {
  return {
      "node",
      "As root: record who makes each object in /dev/shm",
      "It sees every program of every user, wrapped or not, and `why` and `du` then name the "
      "makers. It runs in the foreground, beside root's own tracker. With both flags, an object "
      "goes once its maker's cgroup is empty, unless it is in use or its user keeps it.",
      {{"--reclaim", "GLOB", "Reclaim what jobs make under these names in /dev/shm", Option::kMany},
       {"--cgroup", "GLOB", "Which cgroups are jobs. The topmost that matches counts",
        Option::kMany}},
      RunNode};
}

}  // namespace shmwarden
