// The listening socket, and the clients that it has let in.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "common/sys/state_dir.h"
#include "tracker/intake/connection.h"
#include "tracker/intake/poller.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class Connections final : public Watchers {
 public:
  // `take` gets each descriptor that a client passes, as soon as it arrives.
  Connections(size_t most, Connection::DescriptorHandler take)
      : most_(most), take_(std::move(take)) {}

  // Readable when a client has something to say, or room to listen.
  int fd() const { return poller_.fd(); }
  // Replaces the socket there, which is why only the holder of the InstanceLock may call it.
  Status Listen(const OwnedDir& scope);

  // Accepts and reads all that is waiting, up to `most_bytes` from each client.
  void Receive(size_t most_bytes);
  // Those with input, put-off queries or unsent answers.
  const auto& active() const { return active_; }
  // Sends what may be sent, and closes the connections that are done.
  void Send(const Status& commit, bool swept);

  void Subscribe(Connection& connection) { watchers_.insert(&connection); }
  bool HasWatchers() const override { return !watchers_.empty(); }
  void Broadcast(const EventView& event) override;
  size_t size() const { return by_fd_.size(); }

 private:
  struct Client {
    Connection connection;
    uint32_t events;
  };

  void AcceptAll();
  Status Admit(uint32_t uid, int32_t pid);
  void Close(Connection& connection);

  size_t most_;
  Connection::DescriptorHandler take_;
  Poller poller_;
  Fd listener_;
  Fd spare_;  // Given up to turn a client away when there are no descriptors left.
  std::unordered_map<int, Client> by_fd_;
  // Clients that had gone before they were let in. They hold no descriptor, so no limit need turn
  // them away, and they could not hear of it.
  std::list<Connection> departed_;
  std::map<int32_t, size_t> per_process_;
  uint64_t accepted_ = 0;
  std::set<Connection*, Connection::OldestFirst> active_;
  std::set<Connection*> watchers_;
};

}  // namespace shmwarden
