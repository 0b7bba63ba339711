#include "tracker/cli/signal_probe.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

#include "common/base/clock.h"

namespace shmwarden {
namespace {

// A scheduler signals one process after the other.
constexpr Duration kTimeToReachAll = 30ms;
// On a busy machine we can be that late to ask.
constexpr Duration kUnaskedSignalCounts = 2s;
// timeout(1) signals us and then the group, which a program that had our pid would feel as one.
constexpr Duration kAskedSignalCounts = 100ms;
constexpr int kPatienceWithProbeMs = 1000;

// A question is a signal's number, and the answer is that number if the probe has had it, or else
// 0.
void ServeAsProbe(int socket) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  const Fd signals(signalfd(-1, &all, SFD_NONBLOCK));
  std::map<int, SteadyTime> counts_until;
  for (;;) {
    std::array<pollfd, 2> wanted{{{socket, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    poll(wanted.data(), wanted.size(), -1);
    for (signalfd_siginfo info{}; read(signals.get(), &info, sizeof info) > 0;)
      counts_until[static_cast<int>(info.ssi_signo)] = SteadyNow() + kUnaskedSignalCounts;
    int number = 0;
    if (wanted[0].revents == 0) continue;
    if (recv(socket, &number, sizeof number, 0) <= 0) return;
    SteadyTime& until = counts_until[number];
    const int answer = SteadyNow() < until ? number : 0;
    until = std::min(until, SteadyNow() + kAskedSignalCounts);
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
  }
}

}  // namespace

SignalProbe::SignalProbe() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  pid_ = fork();
  if (pid_ != 0) return;
  socket_ = Fd();
  ServeAsProbe(theirs.get());
  _exit(0);
}

SignalProbe::~SignalProbe() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool SignalProbe::HasAlsoReached(pid_t program, int number) const {
  // A signal to the group has missed a program that has left it.
  if (pid_ <= 0 || getpgid(program) != getpgid(pid_)) return false;
  Nap(kTimeToReachAll);
  int answer = 0;
  // A probe that was stopped has since answered questions that we had given up.
  while (recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
  }
  pollfd answered{socket_.get(), POLLIN, 0};
  return send(socket_.get(), &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
         poll(&answered, 1, kPatienceWithProbeMs) > 0 &&
         recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0 && answer == number;
}

void SignalProbe::NoteReaped(pid_t child) {
  if (child == pid_) pid_ = -1;
}

}  // namespace shmwarden
