// One handler for each request. A Query that has none here does not compile.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/state_dir.h"
#include "schema/codec.h"
#include "tracker/engine/engine.h"
#include "tracker/engine/orphan_killer.h"
#include "tracker/intake/connections.h"
#include "tracker/intake/mount_views.h"

namespace shmwarden {

// What only the running process as a whole can say or do.
class Control {
 public:
  virtual ~Control() = default;
  virtual StatusView CurrentStatus() = 0;
  // Says whether the tracker is stopping.
  virtual bool Stop(bool only_if_idle) = 0;
};

struct Services {
  Engine& engine;
  OrphanKiller& orphans;
  Connections& connections;
  Control& control;
  const StatePlace& place;
  MountViews& views;
};

// A handler adds its fields to the answer, which is an open JSON object.
struct Call {
  const Services& services;
  Connection& client;
  JsonWriter& answer;
};

// Gives a name that a client has sent the form in which the tracker has it on record.
Status Translate(const Services& services, const ProcessKey& sender, ObjectName& object);
Status Translate(const Call& call, ObjectName& object);

// queries.cc
Status Handle(const Call& call, const op::Hello& hello);
Status Handle(const Call& call, const op::GetStatus& status);
Status Handle(const Call& call, const op::Watch& watch);
Status Handle(const Call& call, const op::Sweep& sweep);
Status Handle(const Call& call, const op::Settle& settle);
Status Handle(const Call& call, const op::Clean& clean);
Status Handle(const Call& call, const op::Reap& reap);
Status Handle(const Call& call, const op::Stop& stop);

// pages.cc
Status Handle(const Call& call, const op::ListResources& list);
Status Handle(const Call& call, const op::ListJobs& list);
Status Handle(const Call& call, const op::ListHistory& list);

// changes.cc. Their answer is only a yes or a no.
Status HandleChange(const Services& services, const ProcessKey& sender, Change change,
                    int32_t for_pid);
Status HandleTransfer(const Services& services, const ProcessKey& sender, op::Transfer transfer);

}  // namespace shmwarden
