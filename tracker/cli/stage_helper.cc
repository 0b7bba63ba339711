#include "tracker/cli/stage_helper.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/base/text.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"
#include "tracker/cli/descendants.h"
#include "tracker/cli/process_name.h"
#include "tracker/cli/stage_report.h"

namespace shmwarden {
namespace {

constexpr Duration kLookAtPythonEvery = 50ms;

class PythonJob {
 public:
  // `mark` is in the environment of what Python starts from now on. A fork server or a pool can be
  // older, so those that it has by now are noted.
  PythonJob(const ProcessKey& python, std::string mark)
      : python_(python), mark_(std::move(mark)), workers_(FindDescendants(python.pid)) {
    if (Result<Fd> pidfd = OpenProcess(python); pidfd.ok()) pidfd_ = std::move(*pidfd);
  }

  // Whether Python has dismissed us or has ended, by that deadline.
  bool IsDone(SteadyTime deadline) {
    while (!is_dismissed_ && !HasEnded(python_)) {
      std::array<pollfd, 2> wanted{{{socket_, POLLIN, 0}, {pidfd_.get(), POLLIN, 0}}};
      const SteadyTime look = pidfd_ ? kNever : SteadyNow() + kLookAtPythonEvery;
      poll(wanted.data(), wanted.size(), MillisecondsUntil(std::min(deadline, look)));
      // Its end of the socket also closes in an exec, which does not end the job.
      if (char byte = 0; wanted[0].revents != 0) {
        is_dismissed_ = read(std::exchange(socket_, -1), &byte, 1) == 1;
      } else if (SteadyNow() >= deadline) {
        return false;
      }
    }
    return true;
  }

  void AwaitEnd() {
    IsDone(kNever);
    for (bool is_certain = is_dismissed_; !is_certain; Nap(kLookAtPythonEvery)) {
      std::erase_if(workers_, HasEnded);
      if (!workers_.empty()) continue;
      TreeMembers marked = FindByEnvironment(mark_);
      workers_ = std::move(marked.found);
      is_certain = workers_.empty() && marked.certain;
    }
  }

 private:
  ProcessKey python_;
  std::string mark_;
  std::vector<ProcessKey> workers_;
  Fd pidfd_;
  int socket_ = STDIN_FILENO;
  bool is_dismissed_ = false;
};

void Answer(int number, const std::string& text, const std::string& record = "") {
  const std::string fields = Concat(number, '\0', text, '\0', record, '\0');
  send(STDIN_FILENO, fields.data(), fields.size(), MSG_NOSIGNAL);
}

}  // namespace

Result<int> StageForPython(const Arguments& arguments) {
  // The program may handle these, and go on reading the copy.
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE})
    (void)signal(number, SIG_IGN);
  const std::optional<ProcessKey> python =
      FindLiveProcess(ParseNumber<int32_t>(arguments.Get("--for-python")).value_or(0));
  if (!python || python->pid != getppid()) return kFailure;
  PythonJob job(*python, arguments.Get("--mark"));
  // A program that waits for all of its children must not wait for us.
  if (const pid_t child = fork(); child != 0)
    return child > 0 ? Result<int>(kSuccess) : SystemError("cannot fork");

  SteadyTime next_look;
  Result<Staged> staged = StageAsAsked(arguments, [&]() -> Status {
    if (SteadyNow() < next_look) return {};
    next_look = SteadyNow() + kLookAtPythonEvery;
    if (job.IsDone(SteadyNow())) return SystemError("the copy is no longer wanted", ECANCELED);
    return {};
  });
  if (!staged.ok()) {
    Answer(staged.error().code.number, staged.error().message);
    return kFailure;
  }
  TakeName("wrapper", WithArguments::kYes);
  // Nobody is to wait for the end of our output, or find a mount busy, on our account.
  dup2(STDOUT_FILENO, STDERR_FILENO);
  (void)!chdir("/");
  Answer(0, staged->place.path, staged->copy.record_path());
  job.AwaitEnd();
  staged->Leave();
  shutdown(STDIN_FILENO, SHUT_RDWR);
  return kSuccess;
}

}  // namespace shmwarden
