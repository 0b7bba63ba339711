// The queries whose answer is a few fields.
#include <unistd.h>

#include "common/base/places.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "tracker/api/handlers.h"
#include "tracker/engine/abandoned_scopes.h"

namespace shmwarden {

Status Handle(const Call& call, const op::Hello& /*hello*/) {
  call.answer.Field("version", kVersion).Field("protocol", kProtocolVersion).Field("pid", getpid());
  // Now, while the client waits: by the time that its records are read, it may have gone.
  const std::optional<ProcessKey> client = FindLiveProcess(call.client.peer());
  if (client && !call.services.views.Learn(*client)) call.answer.Field("out_of_reach", true);
  if (!HasStatx()) call.answer.Field("no_statx", true);
  if (!HasFileHandles()) call.answer.Field("no_handles", true);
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

Status Handle(const Call& call, const op::Sweep& sweep) {
  SweepAbandonedScopes(call.services.place, call.services.engine);
  Reclaimer& reclaimer = call.services.engine.reclaimer();
  sweep.hurry ? reclaimer.Hurry(SteadyNow() + 2s) : reclaimer.RetryWaiting();
  return {};
}

Status Handle(const Call& call, const op::Settle& settle) {
  ObjectName object = settle.object;
  SHMWARDEN_TRY(Translate(call, object));
  Engine& engine = call.services.engine;
  const Resource* resource = engine.core().RefreshAndFind(object);
  if (resource == nullptr || resource->owner == nullptr ||
      resource->doubt == Doubt::kOwnerOutOfSight) {
    // It may be what a container has left behind.
    SweepAbandonedScopes(call.services.place, engine);
    resource = engine.core().Find(object);
  }
  if (resource != nullptr) {
    const auto creator = settle.or_attach ? std::nullopt : FindLiveProcess(call.client.peer());
    if (settle.or_take && creator && engine.reclaimer().PassOn(resource->id, *creator))
      call.answer.Field("taken", true);
    engine.core().GiveWay(resource->id, creator);
    engine.reclaimer().Settle(resource->id);
  }
  call.answer.Field("gone", OpsOf(object.kind).Identify(object.name).presence == Lookup::kGone);
  return {};
}

Status Handle(const Call& call, const op::Clean& request) {
  op::Clean clean = request;
  SHMWARDEN_TRY(Translate(call, clean.object));
  // A link in the path is not to be followed, so that what goes is what was named.
  if (PlainName(clean.object.name) != request.object.name) clean = request;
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
