// A command's connection to the tracker.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "libclient/link/channel.h"
#include "schema/views.h"

namespace shmwarden {

// Whether there is any record, if only history.
bool HasState(const StatePlace& place);
// A tracker that has been stopped can have a full queue, which refuses a connection at once. This
// then waits up to 10 s for room, and for the tracker to answer a hello.
Result<Channel> ConnectWhenThereIsRoom(const StatePlace& place);
// Asks the tracker to stop, and waits until it has gone. False if it stays, or none ran.
Result<bool> StopTracker(Channel& channel, bool only_if_idle);

class Remote {
 public:
  enum Start : uint8_t {
    kNever,
    kToRecover,
    kToRead,  // Also for a tracker that ended cleanly. Such a one is stopped again afterwards.
    kAlways,
    kBriefly,  // As kAlways, but one that was started for this is stopped again if it is idle.
  };

  // With no tracker and no reason to start one, all lists are empty.
  static Result<Remote> Open(Start start);
  // The tracker of another container on this /dev/shm, if it runs.
  static Result<Remote> OfScope(const OwnedDir& scope);
  Remote(Remote&& other) noexcept
      : channel_(std::move(other.channel_)),
        opened_with_(other.opened_with_),
        transient_(std::exchange(other.transient_, false)) {}
  Remote& operator=(Remote&&) = delete;
  ~Remote();

  void LeaveRunning() { transient_ = false; }
  bool running() const { return channel_.has_value(); }
  // These two are for a tracker that runs.
  Result<Reply> Ask(const Request& request);
  Channel& channel() {
    SHMWARDEN_CHECK(running());
    return *channel_;
  }

  Result<StatusView> GetStatus();
  Result<std::vector<ResourceView>> Resources(Filter filter = {}, bool brief = false);
  Result<std::vector<HistoryRow>> History(Filter filter = {}, SystemTime since = {});
  Result<std::vector<JobView>> Jobs();
  // Returns when all that is due has gone, and shows progress meanwhile.
  Status Sweep(op::Sweep how = {});

 private:
  Remote() = default;
  // A tracker can be stopped or replaced at any time. What only reads is then asked once more, as
  // by a command that had started a moment later.
  template <typename Query>
  auto AskItOrItsSuccessor(const Query& query);
  Result<StatusView> AskForStatus();
  template <typename Listing, typename Row>
  Result<std::vector<Row>> AllPages(const Listing& listing, Page<Row> (*read)(std::string_view));
  template <typename Listing, typename Row>
  Result<std::vector<Row>> AskForPages(Listing listing, Page<Row> (*read)(std::string_view));

  std::optional<Channel> channel_;
  std::optional<Start> opened_with_;  // Nothing for the tracker of another scope.
  bool transient_ = false;
};

}  // namespace shmwarden
