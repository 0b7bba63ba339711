// Lines from the socket, and those of them that change ownership.
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/process.h"
#include "common/sys/process_scan.h"
#include "libclient/objects/validate.h"
#include "tracker/server/tracker.h"

namespace shmwarden {
namespace {

constexpr size_t kMostPutOffQueries = 64;
// A start time that no process has, for one that was gone before it could be examined.
constexpr uint64_t kUnknownStart = 1;

Result<ProcessKey> LiveProcess(int32_t pid) {
  const ProcessKey key{pid, ReadStat(pid).value_or(ProcessStat{}).start};
  if (!HasEnded(key)) return key;
  return Error{kNoProcess, Concat("process ", pid, " is not running; give the pid of one that is")};
}

}  // namespace

void Tracker::Handle(Connection& client, int32_t writer, const Result<std::string_view>& line) {
  Request request{.id = "null"};
  Status status = line.ok() ? DecodeRequest(*line, request) : line.status();
  if (status.ok() && std::holds_alternative<Query>(request.body)) {
    client.queries.push_back(std::move(request));
    return AnswerQueries(client, kMostPutOffQueries);
  }
  AnswerQueries(client, 0);
  if (status.ok()) status = ApplyChange(client, writer, request);
  if (request.id.empty()) return;
  if (!status.ok()) return client.Queue({.line = EncodeFailure(request.id, status.error())});
  std::string reply;
  BeginReply(reply, request.id);
  EndReply(reply);
  client.Queue({request.id, std::move(reply), Connection::Answer::kCommit});
}

Result<ProcessKey> Tracker::WriterOf(Connection& client, int32_t pid) {
  if (pid == 0) {
    return Error{kNoProcess, "you are in another pid namespace; use the tracker of your own"};
  }
  if (client.writer.pid == pid) return client.writer;
  const Result<ProcessKey> live = LiveProcess(pid);
  const Process* known = table().FindLive(pid);
  if (live.ok()) return client.writer = *live;
  return client.writer = known != nullptr ? known->key : ProcessKey{pid, kUnknownStart};
}

Status Tracker::ApplyChange(Connection& client, int32_t writer, Request& request) {
  const Result<ProcessKey> sender = WriterOf(client, writer);
  SHMWARDEN_TRY(sender);
  auto* transfer = std::get_if<op::Transfer>(&request.body);
  ObjectName* object =
      transfer != nullptr ? &transfer->object : ObjectOf(std::get<Change>(request.body));
  std::string home;
  if (object != nullptr && OpsOf(object->kind).traits.named_by_path) {
    Result<std::string> name = ResolveName(object->kind, object->name);
    SHMWARDEN_TRY(name);
    object->name = std::move(*name);
    home = HomeOf(writer);
  }
  if (transfer != nullptr) {
    SHMWARDEN_TRY(Validate(*transfer, home));
    const Result<ProcessKey> heir = LiveProcess(transfer->to);
    SHMWARDEN_TRY(heir);
    return ledger_.core.Transfer(*sender, *transfer, *heir);
  }
  Change& change = std::get<Change>(request.body);
  if (auto* claim = std::get_if<op::Register>(&change)) {
    if (request.for_pid != 0 && claim->expected)
      return Error{kBadRequest, "only its own creator can register an expected object"};
    SHMWARDEN_TRY(Validate(*claim, home));
  }
  if (auto* adopt = std::get_if<op::Adopt>(&change)) SHMWARDEN_TRY(Validate(*adopt, home));
  if (auto* attach = std::get_if<op::Attach>(&change)) SHMWARDEN_TRY(Validate(*attach));
  const Result<ProcessKey> subject = request.for_pid != 0 ? LiveProcess(request.for_pid) : sender;
  SHMWARDEN_TRY(subject);
  return ledger_.core.Apply(*subject, change, SystemNow());
}

}  // namespace shmwarden
