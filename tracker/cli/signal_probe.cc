#include "tracker/cli/signal_probe.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <map>
#include <utility>

#include "common/base/clock.h"
#include "tracker/cli/process_name.h"

namespace shmwarden {
namespace {

// A scheduler signals one process after the other.
constexpr Duration kTimeToReachAll = 30ms;
// On a busy machine we can be that late to ask.
constexpr Duration kUnaskedSignalCounts = 2s;
// timeout(1) signals us and then the group, which a program that had our pid would feel as one.
constexpr Duration kAskedSignalCounts = 100ms;
constexpr int kPatienceWithProbeMs = 1000;

struct Question {
  int number = 0;
  SignalProbe::Route route = SignalProbe::kDirect;

  auto operator<=>(const Question&) const = default;
};

// The signals that the probe has had. Each answers one question for each route.
class Tally {
 public:
  void Add(int number) {
    for (const auto route : {SignalProbe::kDirect, SignalProbe::kRelayed}) {
      Mark& mark = marks_[{number, route}];
      const bool adds_up = IsQueued(number) && SteadyNow() < mark.until;
      mark = {adds_up ? mark.count + 1 : 1, SteadyNow() + kUnaskedSignalCounts};
    }
  }

  bool Take(const Question& question) {
    Mark& mark = marks_[question];
    if (SteadyNow() >= mark.until) return false;
    if (--mark.count == 0)
      mark.until = SteadyNow() + (IsQueued(question.number) ? 0ms : kAskedSignalCounts);
    return true;
  }

 private:
  struct Mark {
    int count = 0;
    SteadyTime until;
  };
  static bool IsQueued(int number) { return number >= SIGRTMIN; }

  std::map<Question, Mark> marks_;
};

// It inherits our mask, so job control stops it with us, and no signal grows old meanwhile.
void ServeAsProbe(int socket, pid_t parent) {
  // The arguments stay, since a pattern that finds the program finds those too.
  TakeName("sigprobe", WithArguments::kYes);
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  const Fd signals(signalfd(-1, &blocked, SFD_NONBLOCK));
  for (Tally tally;;) {
    std::array<pollfd, 2> wanted{{{socket, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    poll(wanted.data(), wanted.size(), -1);
    for (signalfd_siginfo info{}; read(signals.get(), &info, sizeof info) > 0;) {
      if (std::cmp_not_equal(info.ssi_pid, parent)) tally.Add(static_cast<int>(info.ssi_signo));
    }
    Question question;
    if (wanted[0].revents == 0) continue;
    if (recv(socket, &question, sizeof question, 0) <= 0) return;
    const int answer = tally.Take(question) ? question.number : 0;
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
  }
}

}  // namespace

SignalProbe::SignalProbe() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ != 0) return;
  socket_ = Fd();
  // If it is stopped, it does not see its socket close.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ServeAsProbe(theirs.get(), parent);
  _exit(0);
}

SignalProbe::~SignalProbe() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool SignalProbe::HasAlsoReached(pid_t program, int number, Route route) const {
  // A signal to the group has missed a program that has left it.
  return pid_ > 0 && getpgid(program) == getpgid(pid_) && HasReachedGroup(number, route);
}

bool SignalProbe::HasBeenKilled() const {
  pollfd hung_up{socket_.get(), POLLRDHUP, 0};
  return poll(&hung_up, 1, kTimeToReachAll / 1ms) == 1;
}

bool SignalProbe::HasReachedGroup(int number, Route route) const {
  if (pid_ <= 0) return false;
  if (Ask(number, route)) return true;
  Nap(kTimeToReachAll);
  return Ask(number, route);
}

bool SignalProbe::Ask(int number, Route route) const {
  // It may have been stopped with the group, and we alone continued.
  kill(pid_, SIGCONT);
  int answer = 0;
  // A probe that was slow has since answered questions that we had given up.
  while (recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
  }
  const Question question{number, route};
  pollfd answered{socket_.get(), POLLIN, 0};
  return send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
         poll(&answered, 1, kPatienceWithProbeMs) > 0 &&
         recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0 && answer == number;
}

bool SignalProbe::IsOnlyChild() const {
  const std::string children = ReadFile("/proc/thread-self/children").value_or("");
  return pid_ > 0 && std::ranges::count(children, ' ') == 1;
}

void SignalProbe::NoteReaped(pid_t child) {
  if (child == pid_) pid_ = -1;
}

}  // namespace shmwarden
