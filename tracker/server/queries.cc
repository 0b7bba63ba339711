// The requests that change no ownership.
#include <unistd.h>

#include "common/base/overloaded.h"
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
    const Query& query = std::get<Query>(request.body);
    const bool only_reads = std::holds_alternative<op::ListResources>(query) ||
                            std::holds_alternative<op::ListHistory>(query) ||
                            std::holds_alternative<op::ListJobs>(query);
    const bool answered = !request.id.empty() && client.listening();
    if (only_reads && !answered) continue;

    std::string line;
    JsonWriter json = BeginReply(line, request.id);
    const Status status = Answer(client, request, json, line);
    EndReply(line);
    if (!answered) continue;
    if (!status.ok()) line = EncodeFailure(request.id, status.error());
    client.Queue({.line = std::move(line),
                  .waits = std::holds_alternative<op::Sweep>(query)
                               ? Connection::Answer::kSweep
                               : Connection::Answer::kNothing});
  }
}

Status Tracker::Answer(Connection& client, const Request& request, JsonWriter& json,
                       const std::string& line) {
  Status status;
  const auto say_gone = [&](const Result<bool>& gone) {
    gone.ok() ? (void)json.Field("gone", *gone) : (void)(status = gone.error());
  };
  std::visit(
      Overloaded{
          [&](const op::Hello&) {
            json.Field("version", kVersion)
                .Field("protocol", kProtocolVersion)
                .Field("pid", getpid());
            WriteCapabilities(json.Key("capabilities"));
          },
          [&](const op::GetStatus&) { WriteFields(json, CurrentStatus()); },
          [&](const op::ListResources& list) { WriteResourcePage(ledger_.core, list, json, line); },
          [&](const op::ListJobs& list) { WriteJobPage(table(), list, json); },
          [&](const op::ListHistory& list) {
            status = WriteHistoryPage(ledger_.storage, list, json, line);
          },
          [&](const op::Watch&) { connections_.Subscribe(client); },
          [&](const op::Sweep&) {
            SweepAbandonedScopes(ledger_, reclaimer_);
            reclaimer_.RetryPostponed();
          },
          [&](const op::Settle& settle) { say_gone(Settle(settle.object)); },
          [&](const op::Clean& clean) { say_gone(Clean(clean)); },
          [&](const op::Reap& reap) {
            const auto pids = Reap(reap.job);
            pids.ok() ? WritePids(json, "pids", *pids) : (void)(status = pids.error());
          },
          [&](const op::Stop& stop) {
            stopping_ |= !stop.if_idle || (HasNothingToWatch() && connections_.size() == 1);
            json.Field("gone", stopping_);
          },
      },
      std::get<Query>(request.body));
  return status;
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

Result<bool> Tracker::Settle(const ObjectName& message) {
  const Result<std::string> name = ResolveName(message.kind, message.name);
  SHMWARDEN_TRY(name);
  const Resource* resource = ledger_.core.Find({message.kind, *name});
  if (resource != nullptr) {
    reclaimer_.Settle(*resource);
  } else {
    SweepAbandonedScopes(ledger_, reclaimer_);
  }
  return OpsOf(message.kind).Identify(*name).presence == Lookup::kGone;
}

Result<bool> Tracker::Clean(const op::Clean& clean) {
  const ObjectName& message = clean.object;
  const Resource* resource = ledger_.core.Find(message);
  if (resource != nullptr && ledger_.core.DropIfGone(resource->id)) resource = nullptr;
  const std::string what = Describe(message.kind, message.name);
  if (resource != nullptr && !MayClean(ViewOf(*resource))) {
    return Error{kAlreadyOwned, what + " has a live owner or attacher"};
  }
  if (MayBeInUse(OpsOf(message.kind).ProbeUse(message.name))) {
    return Error{kAlreadyOwned, what + " is open or mapped, or that cannot be ruled out"};
  }
  Resource object = resource != nullptr ? *resource : Resource{};
  object.kind = message.kind;
  object.name = message.name;
  object.identity = clean.identity;
  Result<bool> removed = reclaimer_.Clean(object);
  if (resource != nullptr) ledger_.core.DropIfGone(resource->id);
  return removed;
}

Result<std::vector<int32_t>> Tracker::Reap(JobId id) {
  SHMWARDEN_TRY(CheckReapable(table().FindJob(id), id));
  return reaper_.Begin(id);
}

}  // namespace shmwarden
