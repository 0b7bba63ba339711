#include "libclient/link/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/unix_socket.h"

namespace shmwarden {
namespace {

Error NoTracker() { return {kUnavailable, "no tracker runs"}; }

Error NoAnswer() {
  return {kTimedOut, "the tracker does not answer; if it is stopped, send it SIGCONT or SIGKILL"};
}

}  // namespace

Result<Channel> Channel::Connect(const StatePlace& place) {
  const Result<OwnedDir> scope = place.OpenScope();
  if (scope.Is(ENOENT)) return NoTracker();
  SHMWARDEN_TRY(scope);
  return Connect(*scope);
}

Result<Channel> Channel::Connect(const OwnedDir& scope) {
  Fd socket = ConnectTo(scope, state_file::kSocket);
  if (!socket) {
    const int failure = errno;
    if (failure == EAGAIN) return NoAnswer();
    if (failure == ENOENT || failure == ECONNREFUSED) return NoTracker();
    return SystemError("cannot connect to " + Quoted(scope.PathOf(state_file::kSocket)), failure);
  }
  // Whoever answers learns our objects' names, and can tell us that a name is free.
  const uid_t listener = PeerOf(socket).uid;
  if (listener == geteuid()) return Channel(std::move(socket));
  return Error{kForbidden,
               Concat("uid ", listener, " answers at ", Quoted(scope.PathOf(state_file::kSocket)),
                      ", and not your own tracker; remove that socket")};
}

Status Channel::Await(short events, SteadyTime deadline) const {
  pollfd wanted{socket_.get(), events, 0};
  if (poll(&wanted, 1, MillisecondsUntil(deadline)) == 1 || SteadyNow() < deadline) return {};
  return NoAnswer();
}

Status Channel::Write(std::string_view bytes, SteadyTime deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = SendWith(socket_, bytes, enclosed_);
    if (sent >= 0) {
      enclosed_ = -1;
      bytes.remove_prefix(static_cast<size_t>(sent));
    } else if (errno == EAGAIN || errno == EINTR) {
      SHMWARDEN_TRY(Await(POLLOUT, deadline));
    } else {
      return Error{kUnavailable, SystemError("cannot write to the tracker").message};
    }
  }
  return {};
}

Result<std::string> Channel::ReadLine(SteadyTime deadline) {
  size_t end = input_.find('\n');
  while (end == std::string::npos) {
    SHMWARDEN_TRY(Await(POLLIN, deadline));
    std::array<char, 8192> buffer;
    const ssize_t got = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (got <= 0) return Error{kUnavailable, "the tracker has closed the connection"};
    input_.append(buffer.data(), static_cast<size_t>(got));
    end = input_.find('\n', input_.size() - static_cast<size_t>(got));
  }
  std::string line = input_.substr(0, end);
  input_.erase(0, end + 1);
  return line;
}

Result<Reply> Channel::Ask(Request request, SteadyTime deadline) {
  request.id = "1";
  // If the write fails, the tracker may still have said why it closed.
  const Status written = Write(EncodeRequest(request), deadline);
  if (written.Is(ETIMEDOUT)) return written.error();
  return AwaitReply(deadline);
}

bool Channel::HasHungUp() const { return shmwarden::HasHungUp(socket_); }

int32_t Channel::pid() const { return PeerOf(socket_).pid; }

Result<Reply> Channel::AwaitReply(SteadyTime deadline) {
  Result<std::string> line = ReadLine(deadline);
  SHMWARDEN_TRY(line);
  return DecodeReply(std::move(*line));
}

}  // namespace shmwarden
