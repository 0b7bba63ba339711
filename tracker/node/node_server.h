// The node's socket, which every user can reach. A connection has one question and one answer.
// It never waits for a client, and no user can take more than a share of it.
#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "common/sys/owned_dir.h"
#include "tracker/node/messages.h"

namespace shmwarden {

class NodeServer {
 public:
  using Answerer = std::function<std::string(uint32_t uid, const NodeQuestion& question)>;

  Status Listen(const OwnedDir& directory);
  void AddTo(std::vector<pollfd>& wanted) const;
  // Does what can be done without waiting, for a few milliseconds. Says whether more is left.
  bool Serve(const Answerer& answer);

 private:
  struct Client {
    Fd socket;
    uint32_t uid = 0;
    SteadyTime deadline;
    std::string question;
    std::optional<std::string> answer;
    size_t sent = 0;

    bool has_asked() const { return question.ends_with('\n'); }
  };

  void AcceptClients();
  // These two say whether the client is done with.
  static bool ReadQuestion(Client& client);
  static bool SendAnswer(Client& client);
  bool MayAnswer(const Client& client) const;

  Fd listener_;
  std::list<Client> clients_;
};

}  // namespace shmwarden
