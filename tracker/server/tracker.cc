#include "tracker/server/tracker.h"

#include "common/base/clock.h"
#include "common/sys/process.h"
#include "schema/bounds.h"

namespace shmwarden {

Tracker::Tracker(const ServeOptions& options, InstanceLock& instance_lock, size_t descriptors)
    : options_(options),
      instance_lock_(instance_lock),
      watch_(descriptors / 2),
      ledger_(options.dir, *this),
      file_events_(ledger_),
      connections_(std::min(limits::kConnections, descriptors * 3 / 8)),
      reclaimer_(
          ledger_,
          [this](auto work, auto done) { loop_.Offload(std::move(work), std::move(done)); },
          [this](const HistoryRow& entry) {
            if (!connections_.has_watchers()) return;
            Broadcast({"reclaimed", entry.time, entry.kind, entry.name,
                       ProcessView{entry.owner_pid, entry.owner_command}, entry.cause,
                       entry.bytes});
          }),
      reaper_(ledger_),
      loop_([this] { Turn(); }),
      started_(SystemNow()),
      busy_at_(SteadyNow()) {
  ledger_.job_files.KeepOpen(descriptors / 8);
}

bool Tracker::HasEnded(const ProcessKey& process) { return shmwarden::HasEnded(process); }

std::string Tracker::CommandOf(const ProcessKey& process) {
  const std::string command = shmwarden::CommandOf(process.pid);
  return HasEnded(process) ? "" : command;
}

void Tracker::Announce(std::string_view event, const Resource& resource, const Process* by) {
  if (!connections_.has_watchers()) return;
  Broadcast({std::string(event), SystemNow(), resource.kind, resource.name,
             by != nullptr ? ProcessView{by->key.pid, by->command} : ProcessView{}});
}

void Tracker::Broadcast(const EventView& event) {
  std::string line;
  JsonWriter json(line);
  Write(json, event);
  connections_.Broadcast(line + '\n');
}

}  // namespace shmwarden
