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
  if (status.ok() && !IsChange(request.message.op)) {
    client.queries.push_back(std::move(request));
    return AnswerQueries(client, kMostPutOffQueries);
  }
  AnswerQueries(client, 0);
  if (status.ok()) status = Change(client, writer, request);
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

Status Tracker::Change(Connection& client, int32_t writer, Request& request) {
  Message& message = request.message;
  const Result<ProcessKey> sender = WriterOf(client, writer);
  SHMWARDEN_TRY(sender);
  if (message.kind != Kind::kNone && OpsOf(message.kind).traits.named_by_path) {
    Result<std::string> name = ResolveName(message.kind, message.name);
    SHMWARDEN_TRY(name);
    message.name = std::move(*name);
  }
  const bool takes = message.op == Op::kRegister || message.op == Op::kAdopt;
  if (message.op != Op::kRegister) message.role = Role::kCreator;
  if (request.pid != 0 && message.Has(kExpected)) {
    return Error{kBadRequest, "only its own creator can register an expected object"};
  }
  if (takes && OpsOf(message.kind).traits.named_by_path && message.role == Role::kCreator) {
    // The tracker has no environment, and a home on a network is in no local file.
    SHMWARDEN_TRY(OpsOf(message.kind).CheckRemovable(message.name, HomeOf(writer)));
  }
  if (takes || message.op == Op::kTransfer) SHMWARDEN_TRY(Validate(message));

  const Result<ProcessKey> subject = request.pid != 0 ? LiveProcess(request.pid) : sender;
  SHMWARDEN_TRY(subject);
  if (message.op == Op::kTransfer) return ledger_.core.Transfer(*sender, message, *subject);
  return ledger_.core.Apply(*subject, message, SystemNow());
}

}  // namespace shmwarden
