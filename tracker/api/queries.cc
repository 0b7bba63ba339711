// The queries whose answer is a few fields.
#include <unistd.h>

#include "tracker/api/handlers.h"
#include "tracker/engine/abandoned_scopes.h"

namespace shmwarden {

Status Handle(const Call& call, const op::Hello& /*hello*/) {
  call.answer.Field("version", kVersion).Field("protocol", kProtocolVersion).Field("pid", getpid());
  WriteCapabilities(call.answer.Key("capabilities"));
  return {};
}

Status Handle(const Call& call, const op::GetStatus& /*status*/) {
  WriteFields(call.answer, call.services.control.CurrentStatus());
  return {};
}

Status Handle(const Call& call, const op::Watch& /*watch*/) {
  call.services.connections.Subscribe(call.client);
  return {};
}

Status Handle(const Call& call, const op::Sweep& /*sweep*/) {
  SweepAbandonedScopes(call.services.place, call.services.engine);
  call.services.engine.reclaimer().RetryPostponed();
  return {};
}

Status Handle(const Call& call, const op::Settle& settle) {
  ObjectName object = settle.object;
  SHMWARDEN_TRY(Resolve(object));
  Engine& engine = call.services.engine;
  if (const Resource* resource = engine.core().Find(object)) {
    engine.reclaimer().Settle(resource->id);
  } else {
    // It may be what a container has left behind.
    SweepAbandonedScopes(call.services.place, engine);
  }
  call.answer.Field("gone", OpsOf(object.kind).Identify(object.name).presence == Lookup::kGone);
  return {};
}

Status Handle(const Call& call, const op::Clean& clean) {
  const Result<bool> removed = call.services.engine.reclaimer().Clean(clean);
  SHMWARDEN_TRY(removed);
  call.answer.Field("gone", *removed);
  return {};
}

Status Handle(const Call& call, const op::Reap& reap) {
  SHMWARDEN_TRY(CheckReapable(call.services.engine.table().FindJob(reap.job), reap.job));
  WritePids(call.answer, "pids", call.services.orphans.Begin(reap.job));
  return {};
}

Status Handle(const Call& call, const op::Stop& stop) {
  call.answer.Field("gone", call.services.control.Stop(stop.if_idle));
  return {};
}

}  // namespace shmwarden
