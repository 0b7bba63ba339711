// One connection to the tracker.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/state_dir.h"
#include "schema/codec.h"

namespace shmwarden {

class Channel {
 public:
  // Fails with kUnavailable if no tracker listens, and with kTimedOut if its queue is full.
  // Only a listener of this same user is accepted.
  static Result<Channel> Connect(const StatePlace& place);
  static Result<Channel> Connect(const OwnedDir& scope);

  // The descriptor goes with the next bytes, and must stay open until then.
  void Enclose(int fd) { enclosed_ = fd; }
  Status Write(std::string_view bytes, SteadyTime deadline);
  // Without its newline. Fails with kUnavailable if the tracker has closed the connection.
  Result<std::string> ReadLine(SteadyTime deadline);
  Result<Reply> Ask(Request request, SteadyTime deadline);
  // After an Ask that has timed out.
  Result<Reply> AwaitReply(SteadyTime deadline);
  bool HasHungUp() const;
  // The tracker's, or 0.
  int32_t pid() const;

 private:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  Status Await(short events, SteadyTime deadline) const;

  Fd socket_;
  std::string input_;
  int enclosed_ = -1;
};

// Whether the request may never have reached a tracker, as opposed to being refused by one.
inline bool IsUnanswered(const Error& error) {
  return error.code == kUnavailable || error.code == kTimedOut;
}

}  // namespace shmwarden
