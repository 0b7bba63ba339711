#include "tracker/engine/abandoned_scopes.h"

#include <algorithm>
#include <set>

#include "common/base/log.h"
#include "common/sys/process.h"
#include "schema/bounds.h"
#include "schema/state_names.h"
#include "tracker/engine/system_inputs.h"
#include "tracker/intake/own_files.h"
#include "tracker/intake/scope_files.h"
#include "tracker/intake/system_host.h"
#include "tracker/store/database_file.h"

namespace shmwarden {
namespace {

// Its pids may be other processes' here, so none of them is looked at.
struct DeadScopeHost final : SystemHost, Listener {
  bool HasEnded(const ProcessKey&) override { return false; }
  bool IsInTree(const ProcessKey&, JobId) override { return false; }
  std::string CommandOf(const ProcessKey&) override { return ""; }
  void Watch(const ProcessKey& process) override { processes.insert(process); }
  void KillOrphans(JobId) override {}
  void Announce(std::string_view, const Resource&, const Process*) override {}

  std::set<ProcessKey> processes;
};

// Ids and keys repeat from one IPC namespace to the next, so only a path means the same here.
bool IsInReach(const Resource& resource) {
  return OpsOf(resource.kind).PathOf(resource.name).has_value();
}

// All that another scope has on record. Nothing is committed to it.
class DeadScope {
 public:
  DeadScope(const StateDir& dir, const StatePlace& place)
      : journals_(dir.journals), job_files_(dir.jobs, place, 0), database_(dir.scope) {}

  bool Load() {
    if (!committer_.Load().ok()) return false;
    do {
      if (!reader_.ApplyRecords(kNever)) return false;
    } while (files_.HasUnread());
    return true;
  }

  bool HasLiveProcessHere() const { return !std::ranges::all_of(host_.processes, HasEnded); }

  void EndEverything() {
    reader_.ApplyEndings({.deaths = {host_.processes.begin(), host_.processes.end()}});
    const std::set<JobId>& jobs = core_.table().unattended();
    reader_.ApplyEndings({.jobs = {jobs.begin(), jobs.end()}});
  }

  void PassHistoryTo(Engine& own) {
    const auto history = committer_.History({.limit = limits::kHistoryRows});
    if (!history.ok()) return;
    for (const HistoryRow& entry : *history) own.committer().AddToHistory(entry);
  }

  void ReclaimThrough(Engine& own) {
    while (const std::optional<Due> due = core_.NextDue()) {
      const Resource& resource = *core_.table().Find(due->resource);
      // If our own scope has a record of the object, that one decides.
      if (!IsInReach(resource) || own.core().RefreshAndFind(resource.object()) != nullptr) continue;
      if (!own.reclaimer().RemoveAbandoned(resource, *due)) core_.Keep(resource.id);
    }
  }

  void PassKeptTo(Engine& own) {
    for (const auto& [id, resource] : core_.table().resources()) {
      if (resource.kept && IsInReach(resource) &&
          host_.Identify(resource.kind, resource.name, resource.identity.scheme)
              .Shows(resource.identity)) {
        own.core().Inherit(resource);
      }
    }
  }

 private:
  SystemClock clock_;
  DeadScopeHost host_;
  Journals journals_;
  JobFiles job_files_;
  ScopeFiles files_{journals_, job_files_, [] { return true; }};
  DatabaseFile database_;
  Core core_{host_, host_};
  RecordReader reader_{core_, files_, host_, host_, clock_};
  Committer committer_{core_, database_, files_};
};

// Says whether the scope's records are no longer needed.
bool TakeOver(const StateDir& dir, const StatePlace& place, Engine& own) {
  DeadScope dead(dir, place);
  if (!dead.Load() || (place.SharesPidsWith(dir.scope) && dead.HasLiveProcessHere())) return false;
  dead.EndEverything();
  dead.PassHistoryTo(own);
  dead.ReclaimThrough(own);
  dead.PassKeptTo(own);
  LogInfo("swept the abandoned scope " + dir.scope.path());
  return true;
}

}  // namespace

void SweepAbandonedScopes(const StatePlace& place, Engine& own) {
  place.ForEachOtherScope([&](const OwnedDir& root, OwnedDir scope) {
    Fd lock = scope.OpenFile(".", O_RDONLY | O_DIRECTORY);
    if (!lock || LockFile(lock.get(), LockMode::kExclusive) != LockOutcome::kTaken) return;
    const Result<StateDir> dir = StateDir::Complete(std::move(scope), std::move(lock));
    if (!dir.ok() || !AllLocksAreFree(*dir)) return;
    if (!HasRecords(dir->scope) || TakeOver(*dir, place, own)) RemoveScope(root, *dir);
  });
}

}  // namespace shmwarden
