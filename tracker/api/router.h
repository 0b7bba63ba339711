// Takes each line from the socket to its handler, at the step of the turn where it belongs.
//
// A change is applied as it is read. A query is set aside until the endings have been applied,
// unless a change follows it on the same connection: requests take effect in the order that they
// were sent.
#pragma once

#include <cstdint>

#include "tracker/api/handlers.h"

namespace shmwarden {

class Router final : public SocketClients {
 public:
  explicit Router(const Services& services) : services_(services) {}

  void Receive(bool all) override;
  std::set<ProcessKey> ApplyChanges() override;
  bool HasQueries() const override;
  bool HasAnswerableQueries() const override;
  void AnswerQueries() override;
  void SendAnswers(const Status& commit, bool swept) override {
    services_.connections.Send(commit, swept);
  }

 private:
  void Route(Connection& client, int32_t writer, const Result<std::string_view>& line);
  Status Apply(Connection& client, int32_t writer, Request& request);
  Result<ProcessKey> IdentifyWriter(Connection& client, int32_t pid) const;
  // Oldest first, until only `leave` are left.
  void AnswerQueriesOf(Connection& client, size_t leave);
  void Answer(Connection& client, const Request& request);

  const Services services_;
  std::set<ProcessKey> late_senders_;
};

}  // namespace shmwarden
