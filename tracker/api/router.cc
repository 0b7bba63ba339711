#include "tracker/api/router.h"

#include <algorithm>

#include "common/sys/process.h"

namespace shmwarden {
namespace {

constexpr size_t kFairShareBytes = size_t{64} << 10;
constexpr size_t kWholeBufferBytes = size_t{1} << 20;  // More than a socket can hold.
constexpr size_t kQueriesPerTurn = 2;
constexpr size_t kMostQueriesSetAside = 64;
// A start time that no process has, for one that was gone before it could be examined.
constexpr uint64_t kUnknownStart = 1;

bool IsAnswerable(const Connection* client) {
  return !client->queries.empty() && !client->awaits_sweep();
}

// To make a page is work, and is of no use unless someone reads it.
bool OnlyMakesAPage(const Query& query) {
  return std::visit(
      [](const auto& one) {
        return requires { one.page; };
      },
      query);
}

}  // namespace

void Router::Receive(bool all) {
  services_.connections.Receive(all ? kWholeBufferBytes : kFairShareBytes);
}

std::set<ProcessKey> Router::ApplyChanges() {
  // A copy, since an event that is broadcast makes its watchers active.
  const auto& active = services_.connections.active();
  for (Connection* client : std::vector(active.begin(), active.end())) {
    // We may have been stopped since its bytes came, and the journals that we have just read may
    // have been written after it gave up.
    client->LookForHangUp();
    client->TakeLines([&](int32_t writer, const auto& line) { Route(*client, writer, line); });
  }
  return std::exchange(late_senders_, {});
}

bool Router::HasQueries() const {
  return std::ranges::any_of(services_.connections.active(),
                             [](const Connection* client) { return !client->queries.empty(); });
}

bool Router::HasAnswerableQueries() const {
  return std::ranges::any_of(services_.connections.active(), IsAnswerable);
}

void Router::AnswerQueries() {
  for (Connection* client : services_.connections.active()) {
    const size_t waiting = client->queries.size();
    if (IsAnswerable(client))
      AnswerQueriesOf(*client, waiting - std::min(waiting, kQueriesPerTurn));
  }
}

void Router::Route(Connection& client, int32_t writer, const Result<std::string_view>& line) {
  Request request{.id = "null"};
  Status status = line.ok() ? DecodeRequest(*line, request) : line.status();
  if (status.ok() && std::holds_alternative<Query>(request.body)) {
    client.queries.push_back(std::move(request));
    return AnswerQueriesOf(client, kMostQueriesSetAside);
  }
  AnswerQueriesOf(client, 0);
  if (status.ok()) status = Apply(client, writer, request);
  if (request.id.empty()) return;
  if (!status.ok()) return client.Queue({.line = EncodeFailure(request.id, status.error())});
  std::string reply;
  BeginReply(reply, request.id);
  EndReply(reply);
  client.Queue({request.id, std::move(reply), Connection::Answer::kCommit});
}

Status Router::Apply(Connection& client, int32_t writer, Request& request) {
  const Result<ProcessKey> sender = IdentifyWriter(client, writer);
  SHMWARDEN_TRY(sender);
  if (!client.listening()) {
    late_senders_.insert(*sender);
    const auto* join = std::get_if<op::Join>(std::get_if<Change>(&request.body));
    if (join != nullptr && !services_.engine.reader().AdmitLateJoin(*sender, *join)) return {};
  }
  if (auto* transfer = std::get_if<op::Transfer>(&request.body))
    return HandleTransfer(services_, *sender, std::move(*transfer));
  return HandleChange(services_, *sender, std::get<Change>(std::move(request.body)),
                      request.for_pid);
}

Result<ProcessKey> Router::IdentifyWriter(Connection& client, int32_t pid) const {
  if (pid == 0)
    return Error{kNoProcess, "you are in another pid namespace; use the tracker of your own"};
  if (client.writer.pid == pid) return client.writer;
  if (const std::optional<ProcessKey> live = FindLiveProcess(pid)) return client.writer = *live;
  const Process* known = services_.engine.table().FindLive(pid);
  return client.writer = known != nullptr ? known->key : ProcessKey{pid, kUnknownStart};
}

void Router::AnswerQueriesOf(Connection& client, size_t leave) {
  for (; client.queries.size() > leave; client.queries.pop_front())
    Answer(client, client.queries.front());
}

void Router::Answer(Connection& client, const Request& request) {
  const Query& query = std::get<Query>(request.body);
  const bool is_awaited = !request.id.empty() && client.listening();
  if (!is_awaited && OnlyMakesAPage(query)) return;

  std::string line;
  JsonWriter answer = BeginReply(line, is_awaited ? request.id : "null");
  const Call call{services_, client, answer};
  const Status status = std::visit([&](const auto& one) { return Handle(call, one); }, query);
  if (!is_awaited) return;
  EndReply(line);
  if (!status.ok()) line = EncodeFailure(request.id, status.error());
  const bool is_sweep = std::holds_alternative<op::Sweep>(query);
  client.Queue({.line = std::move(line),
                .waits = is_sweep ? Connection::Answer::kSweep : Connection::Answer::kNothing});
}

}  // namespace shmwarden
