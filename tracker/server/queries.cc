// The requests that change no ownership.
#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/object_name.h"
#include "tracker/server/abandoned.h"
#include "tracker/server/pages.h"
#include "tracker/server/tracker.h"

namespace shmwarden {

void Tracker::AnswerQueries(Connection& client, size_t leave) {
  while (client.queries.size() > leave) {
    const Request request = std::move(client.queries.front());
    client.queries.pop_front();
    const Op op = request.message.op;
    const bool only_reads = op == Op::kList || op == Op::kHistory || op == Op::kJobs;
    const bool answered = !request.id.empty() && client.listening();
    if (only_reads && !answered) continue;

    std::string line;
    JsonWriter json = BeginReply(line, request.id);
    const Status status = Query(client, request, json, line);
    EndReply(line);
    if (!answered) continue;
    if (!status.ok()) line = EncodeFailure(request.id, status.error());
    client.Queue(
        {.line = std::move(line),
         .waits = op == Op::kSweep ? Connection::Answer::kSweep : Connection::Answer::kNothing});
  }
}

Status Tracker::Query(Connection& client, const Request& request, JsonWriter& json,
                      const std::string& line) {
  const Message& message = request.message;
  switch (message.op) {
    case Op::kHello:
      json.Field("version", kVersion).Field("protocol", kProtocolVersion).Field("pid", getpid());
      WriteCapabilities(json.Key("capabilities"));
      break;
    case Op::kStatus:
      WriteFields(json, CurrentStatus());
      break;
    case Op::kList:
      WriteResourcePage(ledger_.core, request, json, line);
      break;
    case Op::kJobs:
      WriteJobPage(table(), request, json);
      break;
    case Op::kHistory:
      return WriteHistoryPage(ledger_.storage, request, json, line);
    case Op::kWatch:
      connections_.Subscribe(client);
      break;
    case Op::kSweep:
      SweepAbandonedScopes(ledger_, reclaimer_);
      reclaimer_.RetryPostponed();
      break;
    case Op::kSettle:
    case Op::kClean: {
      const Result<bool> gone = message.op == Op::kSettle ? Settle(message) : Clean(message);
      SHMWARDEN_TRY(gone);
      json.Field("gone", *gone);
      break;
    }
    case Op::kReap: {
      const Result<std::vector<int32_t>> pids = Reap(message.job);
      SHMWARDEN_TRY(pids);
      WritePids(json, "pids", *pids);
      break;
    }
    default:
      stopping_ |= !request.if_idle || (HasNothingToWatch() && connections_.size() == 1);
      json.Field("gone", stopping_);
  }
  return {};
}

StatusView Tracker::CurrentStatus() const {
  const StateDir& dir = ledger_.dir;
  StatusView status{true, getpid(), std::string(kVersion), dir.socket(), dir.database(), dir.log()};
  status.started = started_;
  status.processes = table().live().size();
  for (const auto& [id, job] : table().jobs()) status.jobs += job.ended ? 0 : 1;
  status.resources = table().resources().size();
  status.reclaiming = reclaimer_.pending();
  status.reclaimed = reclaimer_.reclaimed();
  status.reclaimed_bytes = reclaimer_.reclaimed_bytes();
  const auto warn = [&](std::string_view effect, const std::string& cause) {
    if (!cause.empty()) status.warnings.push_back(Concat(effect, cause));
  };
  warn("deaths are noticed by polling, up to 50 ms late: ", watch_.polling_reason());
  warn("jobs and execs are noticed by polling, up to 50 ms late: ", file_events_.failure());
  warn("", ledger_.storage.warning());
  return status;
}

Result<bool> Tracker::Settle(const Message& message) {
  const Result<std::string> name = ResolveName(message.kind, message.name);
  SHMWARDEN_TRY(name);
  Resource* resource = table().Find(message.kind, *name);
  if (resource != nullptr) {
    reclaimer_.Settle(*resource);
  } else {
    SweepAbandonedScopes(ledger_, reclaimer_);
  }
  return OpsOf(message.kind).Identify(*name).presence == Lookup::kGone;
}

Result<bool> Tracker::Clean(const Message& message) {
  if (!message.identity.known()) return Error{kBadRequest, "\"clean\" needs \"identity\""};
  Resource* resource = table().Find(message.kind, message.name);
  if (resource != nullptr && ledger_.core.DropIfGone(*resource)) resource = nullptr;
  const std::string what = Describe(message.kind, message.name);
  if (resource != nullptr &&
      (!resource->kept || !resource->owner->ended() || !resource->attachers.empty())) {
    return Error{kAlreadyOwned, what + " has a live owner or attacher"};
  }
  if (MayBeInUse(OpsOf(message.kind).ProbeUse(message.name))) {
    return Error{kAlreadyOwned, what + " is open or mapped, or that cannot be ruled out"};
  }
  Resource object = resource != nullptr ? *resource : Resource{};
  object.kind = message.kind;
  object.name = message.name;
  object.identity = message.identity;
  Result<bool> removed = reclaimer_.Clean(object);
  if (resource != nullptr) ledger_.core.DropIfGone(*resource);
  return removed;
}

Result<std::vector<int32_t>> Tracker::Reap(JobId id) {
  const Job* job = table().FindJob(id);
  if (job == nullptr || job->ended) {
    return Error{kNotFound, Concat("there is no job ", JobText(id), "; `shmwarden du` lists them")};
  }
  if (!job->orphaned()) {
    return Error{kForbidden, Concat("job ", JobText(id), " is not orphaned: its main process ",
                                    MainPid(id), " is running; end that first")};
  }
  return reaper_.Begin(id);
}

}  // namespace shmwarden
