// One client's bytes in and out. Lines are attributed to the process that wrote them, which after a
// fork need not be the one that connected.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "common/sys/fd.h"
#include "schema/codec.h"

namespace shmwarden {

class Connection {
 public:
  // An answer waits here for the commit, so that answers leave in order.
  struct Answer {
    enum Waits : uint8_t { kNothing, kCommit, kSweep };
    std::string id;
    std::string line;
    Waits waits = kNothing;
  };
  using LineHandler = std::function<void(int32_t writer, Result<std::string_view> line)>;
  using DescriptorHandler = std::function<void(Fd passed)>;

  // A client that opens one connection after another is heard in that order.
  struct OldestFirst {
    bool operator()(const Connection* one, const Connection* other) const {
      return one->serial_ < other->serial_;
    }
  };

  Connection(Fd socket, int32_t peer, uint64_t serial)
      : socket_(std::move(socket)), peer_(peer), serial_(serial) {}

  void Receive(size_t most_bytes, const DescriptorHandler& take);
  // A line that is too long comes as an error.
  void TakeLines(const LineHandler& handle);

  // Past the limit of unread answers it says so, and takes no further request.
  void Queue(Answer answer);
  void Send(const Status& commit, bool swept);

  int fd() const { return socket_.get(); }
  int32_t peer() const { return peer_; }
  bool listening() const { return !write_closed_; }
  bool at_end() const { return at_end_; }
  bool awaits_sweep() const { return sweeps_ > 0; }
  bool has_output() const { return !output_.empty(); }
  bool has_answers() const { return !answers_.empty(); }
  void HangUp() { write_closed_ = true; }
  // Asks the kernel, since `listening` is only as new as the last receive.
  void LookForHangUp();
  // For a client that has gone: takes in all that it sent, and gives the descriptor back.
  void ReceiveLastWords(const DescriptorHandler& take);

  std::deque<Request> queries;  // Put off until the deaths have been dealt with.
  ProcessKey writer;            // The last one, to save looking it up for each line.

 private:
  struct Chunk {
    int32_t writer;
    std::string bytes;
  };

  Fd socket_;
  int32_t peer_;
  uint64_t serial_;
  std::vector<Chunk> input_;
  std::string partial_;
  int32_t partial_writer_ = 0;
  bool skipping_ = false;
  std::deque<Answer> answers_;
  std::string output_;
  size_t unread_bytes_ = 0;
  size_t sweeps_ = 0;
  bool at_end_ = false;
  bool write_closed_ = false;
};

}  // namespace shmwarden
