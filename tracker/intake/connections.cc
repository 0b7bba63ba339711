#include "tracker/intake/connections.h"
#include <fmt/format.h>

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/unix_socket.h"
#include "schema/bounds.h"

namespace shmwarden {
namespace {

// No more than this can be waiting, so a flood of new clients cannot hold the loop.
constexpr int kMostAccepts = SOMAXCONN + 1;

void Refuse(const Fd& client, const Error& why) {
  const std::string line = EncodeFailure("null", why);
  send(client.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

Status Connections::Listen(const OwnedDir& scope) {
  Result<Fd> listener = ListenAt(scope, state_file::kSocket);
  SHMWARDEN_TRY(listener);
  if (listener_) {
    AcceptAll();
    poller_.Remove(listener_.get());
  }
  listener_ = std::move(*listener);
  if (!spare_) spare_ = Open("/", O_PATH);
  return poller_.Add(listener_.get(), EPOLLIN) ? Status() : SystemError("epoll_ctl");
}

Status Connections::Admit(uint32_t uid, int32_t pid) {
  if (uid != geteuid()) {
    return Error{
        kForbidden,
        fmt::format("this tracker serves only uid {}; each user has a tracker of their own",
                    geteuid())};
  }
  const auto own = per_process_.find(pid);
  // With few descriptors to go round, no one process gets them all.
  const size_t share = std::min(limits::kConnectionsPerProcess, most_ / 2);
  if (own != per_process_.end() && own->second >= share) {
    return Error{kLimit, fmt::format("one process can have {} connections; close some", share)};
  }
  if (size() < most_) return {};
  return Error{kLimit,
               fmt::format("the tracker is at its limit of {} connections; try again", most_)};
}

void Connections::AcceptAll() {
  for (int count = 0; count < kMostAccepts; ++count) {
    Fd socket = Accept(listener_);
    if (!socket && (errno == EMFILE || errno == ENFILE) && spare_) {
      spare_ = Fd();
      Refuse(Accept(listener_), {kLimit, "the tracker has no descriptors left; raise ulimit -n"});
      spare_ = Open("/", O_PATH);
    }
    if (!socket) return;

    const ucred peer = PeerOf(socket);
    const int fd = socket.get();
    // A client that has only knocked, to have its journal read, needs no more than that.
    char first = 0;
    if (recv(fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 0) continue;
    if (peer.uid == geteuid() && HasHungUp(socket)) {
      Connection& departed = departed_.emplace_back(std::move(socket), peer.pid, ++accepted_);
      departed.ReceiveLastWords(take_);
      active_.insert(&departed);
      continue;
    }
    Status admitted = Admit(peer.uid, peer.pid);
    if (admitted.ok() && !poller_.Add(fd, EPOLLIN)) admitted = SystemError("epoll_ctl");
    if (!admitted.ok()) {
      Refuse(socket, admitted.error());
      continue;
    }
    ++per_process_[peer.pid];
    by_fd_.emplace(fd, Client{Connection(std::move(socket), peer.pid, ++accepted_), EPOLLIN});
  }
}

void Connections::Receive(size_t most_bytes) {
  auto ready = poller_.Ready();
  const auto is_listener = [&](const epoll_event& event) {
    return event.data.fd == listener_.get();
  };
  if (std::ranges::any_of(ready, is_listener)) {
    AcceptAll();
    ready = poller_.Ready();
  }
  for (const epoll_event& event : ready) {
    if (is_listener(event)) continue;
    const int fd = event.data.fd;
    Connection& connection = by_fd_.at(fd).connection;
    if ((event.events & (EPOLLHUP | EPOLLERR)) != 0) connection.HangUp();
    connection.Receive(most_bytes, take_);
    active_.insert(&connection);
  }
}

void Connections::Broadcast(const EventView& event) {
  std::string line;
  JsonWriter json(line);
  Write(json, event);
  line += '\n';
  for (Connection* watcher : watchers_) {
    watcher->Queue({.line = line});
    active_.insert(watcher);
  }
}

void Connections::Send(const Status& commit, bool swept) {
  for (Connection* connection : std::exchange(active_, {})) {
    if (connection->fd() < 0) {
      watchers_.erase(connection);
      if (!connection->queries.empty()) active_.insert(connection);
      continue;
    }
    connection->Send(commit, swept);
    const bool waiting = connection->has_answers() || !connection->queries.empty();
    const bool subscribed = watchers_.contains(connection) && connection->listening();
    const bool owed = connection->has_output() || subscribed ||
                      (waiting && (connection->listening() || !connection->awaits_sweep()));
    if (connection->at_end() && !owed) {
      Close(*connection);
      continue;
    }
    if (waiting) active_.insert(connection);
    const uint32_t events =
        (connection->at_end() ? 0U : EPOLLIN) | (connection->has_output() ? EPOLLOUT : 0U);
    if (std::exchange(by_fd_.at(connection->fd()).events, events) != events) {
      poller_.Change(connection->fd(), events);
    }
  }
  departed_.remove_if([](const Connection& departed) { return departed.queries.empty(); });
}

void Connections::Close(Connection& connection) {
  if (--per_process_.at(connection.peer()) == 0) per_process_.erase(connection.peer());
  watchers_.erase(&connection);
  poller_.Remove(connection.fd());
  by_fd_.erase(connection.fd());
}

}  // namespace shmwarden
