#include "tracker/node/node_server.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/sys/unix_socket.h"
#include "tracker/node/directory.h"

namespace shmwarden {
namespace {

constexpr size_t kMostClients = 256;
constexpr ptrdiff_t kMostClientsOfAUser = 16;
constexpr size_t kLongestQuestion = 4096;
constexpr size_t kMostUnsentBytes = size_t{64} << 20;
constexpr size_t kMostUnsentBytesOfAUser = size_t{1} << 20;
constexpr Duration kTimeForAClient = 3s;
constexpr Duration kServingSlice = 5ms;

}  // namespace

Status NodeServer::Listen(const OwnedDir& directory) {
  Result<Fd> listener = ListenAt(directory, node_file::kSocket);
  SHMWARDEN_TRY(listener);
  if (chmod(directory.PathThroughHandle(node_file::kSocket).c_str(), 0666) != 0)
    return SystemError("cannot open the socket to all users");
  listener_ = std::move(*listener);
  return {};
}

void NodeServer::AddTo(std::vector<pollfd>& wanted) const {
  wanted.push_back({listener_.get(), POLLIN, 0});
  for (const Client& client : clients_) {
    if (client.answer) wanted.push_back({client.socket.get(), POLLOUT, 0});
    if (!client.has_asked()) wanted.push_back({client.socket.get(), POLLIN, 0});
  }
}

void NodeServer::AcceptClients() {
  for (size_t count = 0; count < kMostClients; ++count) {
    Fd socket = Accept(listener_);
    if (!socket) return;
    const uint32_t uid = PeerOf(socket).uid;
    const bool has_room =
        uid == 0 ? clients_.size() < 2 * kMostClients
                 : clients_.size() < kMostClients &&
                       std::ranges::count(clients_, uid, &Client::uid) < kMostClientsOfAUser;
    if (has_room) clients_.push_back({std::move(socket), uid, SteadyNow() + kTimeForAClient});
  }
}

bool NodeServer::ReadQuestion(Client& client) {
  if (client.has_asked()) return false;
  std::array<char, kLongestQuestion> chunk;
  const ssize_t got = read(client.socket.get(), chunk.data(), chunk.size());
  if (got <= 0) return got == 0 || errno != EAGAIN;
  client.question.append(chunk.data(), static_cast<size_t>(got));
  return client.question.size() > kLongestQuestion;
}

bool NodeServer::SendAnswer(Client& client) {
  if (!client.answer) return false;
  const ssize_t sent =
      SendWith(client.socket, std::string_view(*client.answer).substr(client.sent), -1);
  if (sent < 0) return errno != EAGAIN;
  client.sent += static_cast<size_t>(sent);
  return client.sent == client.answer->size();
}

// One who does not read the answers gets no more of them.
bool NodeServer::MayAnswer(const Client& client) const {
  if (!client.has_asked() || client.answer) return false;
  size_t unsent = 0;
  size_t of_this_user = 0;
  for (const Client& other : clients_) {
    unsent += other.answer ? other.answer->size() : 0;
    of_this_user += other.answer && other.uid == client.uid ? other.answer->size() : 0;
  }
  return client.uid == 0 || (unsent < kMostUnsentBytes && of_this_user < kMostUnsentBytesOfAUser);
}

bool NodeServer::Serve(const Answerer& answer) {
  AcceptClients();
  const SteadyTime now = SteadyNow();
  bool has_more = false;
  clients_.remove_if([&](Client& client) {
    if (now > client.deadline || ReadQuestion(client)) return true;
    if (MayAnswer(client)) {
      const bool has_time = SteadyNow() - now < kServingSlice;
      if (has_time) client.answer = answer(client.uid, ReadNodeQuestion(client.question));
      has_more |= !has_time;
    }
    return SendAnswer(client);
  });
  return has_more;
}

}  // namespace shmwarden
