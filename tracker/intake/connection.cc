#include "tracker/intake/connection.h"
#include <fmt/format.h>

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/base/text.h"
#include "common/sys/unix_socket.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

// Returns the pid of the message's writer, if the kernel names one.
std::optional<int32_t> Unpack(msghdr& message, const Connection::DescriptorHandler& take) {
  std::optional<int32_t> writer;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) {
      ucred sender{};
      std::memcpy(&sender, CMSG_DATA(part), sizeof sender);
      writer = sender.pid;
    }
    if (part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t offset = 0; CMSG_LEN(offset) < part->cmsg_len; offset += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + offset, sizeof fd);
      take(Fd(fd));
    }
  }
  return writer;
}

}  // namespace

void Connection::Receive(size_t most_bytes, const DescriptorHandler& take) {
  std::array<char, 16384> buffer;
  // The kernel closes the descriptors for which there is no room.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(sizeof(int))> control;
  for (size_t total = 0; total < most_bytes && !at_end_;) {
    iovec space{buffer.data(), buffer.size()};
    msghdr message{.msg_iov = &space,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const ssize_t got = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == EAGAIN) return;
    // A reset is reported once, and what the client wrote may still follow it.
    if (got < 0 && (errno == EINTR || errno == ECONNRESET)) continue;
    at_end_ = got <= 0;
    if (at_end_) return;

    const int32_t sender = Unpack(message, take).value_or(peer_);
    if (input_.empty() || input_.back().writer != sender) input_.push_back({sender, ""});
    input_.back().bytes.append(buffer.data(), static_cast<size_t>(got));
    total += static_cast<size_t>(got);
  }
}

void Connection::ReceiveLastWords(const DescriptorHandler& take) {
  Receive(SIZE_MAX, take);
  at_end_ = write_closed_ = true;
  socket_ = Fd();
}

void Connection::LookForHangUp() {
  if (listening() && HasHungUp(socket_)) HangUp();
}

void Connection::TakeLines(const LineHandler& handle) {
  const auto finish_line = [&] {
    const bool blank = partial_.find_first_not_of(" \t\r") == std::string::npos;
    if (!blank) handle(partial_writer_, std::string_view(partial_));
    partial_.clear();
    skipping_ = false;
  };
  for (const Chunk& chunk : std::exchange(input_, {})) {
    partial_writer_ = chunk.writer;
    for (std::string_view rest = chunk.bytes; !rest.empty();) {
      const size_t end = std::min(rest.find('\n'), rest.size());
      if (!skipping_ && partial_.size() + end > limits::kLineBytes) {
        handle(chunk.writer, Error{kLimit, fmt::format("a line is over the limit of {}",
                                                       HumanBytes(limits::kLineBytes))});
        partial_ = {};
        skipping_ = true;
      }
      if (!skipping_) partial_ += rest.substr(0, end);
      if (end == rest.size()) break;
      finish_line();
      rest.remove_prefix(end + 1);
    }
  }
  if (at_end_) finish_line();
}

void Connection::Queue(Answer answer) {
  if (write_closed_) return;
  if (unread_bytes_ + answers_.size() * sizeof answer / 4 > limits::kUnreadReplyBytes) {
    const std::string why =
        fmt::format("over {} of answers are unread; read them as you send, or omit \"id\"",
                    HumanBytes(limits::kUnreadReplyBytes));
    answer = {"", EncodeFailure("null", {kLimit, why})};
    // What it has sent so far still counts. Its next write fails, so nothing is lost unnoticed.
    shutdown(fd(), SHUT_RD);
    write_closed_ = true;
  }
  unread_bytes_ += answer.line.size();
  sweeps_ += answer.waits == Answer::kSweep ? 1 : 0;
  answers_.push_back(std::move(answer));
}

void Connection::Send(const Status& commit, bool swept) {
  for (; !answers_.empty(); answers_.pop_front()) {
    const Answer& answer = answers_.front();
    if (answer.waits == Answer::kSweep && !swept) break;
    sweeps_ -= answer.waits == Answer::kSweep ? 1 : 0;
    const size_t before = output_.size();
    if (answer.waits == Answer::kCommit && !commit.ok()) {
      output_ += EncodeFailure(
          answer.id, {kStorage, "done, but not yet on record: " + commit.error().message});
    } else {
      output_ += answer.line;
    }
    unread_bytes_ += output_.size() - before - answer.line.size();
  }
  if (output_.empty()) return;
  ssize_t sent = send(fd(), output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (sent < 0) {
    write_closed_ = true;
    sent = static_cast<ssize_t>(output_.size());
  }
  unread_bytes_ -= static_cast<size_t>(sent);
  output_.erase(0, static_cast<size_t>(sent));
  if (output_.empty()) output_.shrink_to_fit();
}

}  // namespace shmwarden
