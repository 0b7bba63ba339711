// Pids mean nothing across namespaces, so here the proof of death is that all locks are free. That
// is weaker than a pidfd, which is why whatever is still open or mapped is spared as well.
#include "tracker/server/abandoned.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "common/sys/tree.h"
#include "schema/bounds.h"
#include "tracker/server/log.h"
#include "tracker/server/system_host.h"

namespace shmwarden {
namespace {

struct DeadScopeHost final : SystemHost {
  bool HasEnded(const ProcessKey&) override { return false; }
  std::string CommandOf(const ProcessKey&) override { return ""; }
  void Watch(const ProcessKey& process) override { processes.insert(process); }
  void KillOrphans(JobId) override {}
  void Announce(std::string_view, const Resource&, const Process*) override {}

  std::set<ProcessKey> processes;
};

bool IsFree(const std::string& path) {
  const LockState state = ProbeLockAt(AT_FDCWD, path);
  return state == LockState::kFree || state == LockState::kMissing;
}

// A journal from a newer release, or one whose lock proves nothing, keeps its scope.
bool JournalShowsDeath(const std::string& path) {
  const std::string start = ReadFile(path, journal::kHeaderBytes).value_or("");
  if (start.size() == journal::kHeaderBytes && !LeafOf(path).starts_with('.')) {
    const auto& header = *reinterpret_cast<const journal::Header*>(start.data());
    const bool telling =
        header.version <= journal::kFormatVersion && (header.flags & journal::kLockShowsLife) != 0;
    if (header.magic == journal::kMagic && !telling) return false;
  }
  return IsFree(path);
}

bool AllLocksAreFree(const StateDir& scope) {
  const auto all = [](const std::string& directory, auto holds) {
    return std::ranges::all_of(
        List(directory), [&](const std::string& leaf) { return holds(directory + "/" + leaf); });
  };
  return IsFree(scope.tracker_lock()) && IsFree(scope.clients_lock()) &&
         all(scope.journals(), JournalShowsDeath) && all(scope.jobs(), IsFree);
}

void TakeHistory(Ledger& dead, Ledger& own) {
  const auto history = dead.storage.History({.limit = limits::kHistoryRows});
  if (!history.ok()) return;
  for (const HistoryRow& entry : *history) own.storage.Remember(entry);
}

void ReclaimDue(Ledger& dead, Ledger& own, Reclaimer& reclaimer) {
  ParentCache parents;
  while (std::optional<Due> due = dead.core.NextDue()) {
    const Resource& resource = *dead.core.table().Find(due->resource);
    const Resource* ours = own.core.Find(resource.object());
    // Ids and keys repeat from one IPC namespace to the next.
    if (!OpsOf(resource.kind).PathOf(resource.name) ||
        (ours != nullptr && ours->identity == resource.identity))
      continue;
    Removal removal{Removal::kRefused};
    if (OpsOf(resource.kind).ProbeUse(resource.name) == Use::kUnused) {
      removal =
          OpsOf(resource.kind).Remove({resource.kind, resource.name, resource.identity}, parents);
    }
    if (removal.rest) removal.rest();
    if (removal.outcome != Removal::kRemoved) {
      dead.core.Keep(resource.id);
      continue;
    }
    due->cause = Cause::kScopeAbandoned;
    reclaimer.Report(EntryFor(resource, *due, removal.bytes));
  }
}

void InheritKept(const Ledger& dead, Ledger& own) {
  for (const auto& [id, resource] : dead.core.table().resources()) {
    if (resource.kept && resource.owner != nullptr && OpsOf(resource.kind).PathOf(resource.name) &&
        OpsOf(resource.kind)
            .Identify(resource.name, resource.identity.scheme)
            .Shows(resource.identity)) {
      own.core.Inherit(resource);
    }
  }
}

bool Sweep(const StateDir& scope, Ledger& own, Reclaimer& reclaimer) {
  DeadScopeHost host;
  Ledger dead(scope, host);
  if (!dead.Open().ok()) return false;
  do {
    dead.CatchUp(kNever);
  } while (dead.job_files.HasUnread());
  if (own.dir.SharesPidsWith(scope) && !std::ranges::all_of(host.processes, HasEnded)) return false;

  for (const ProcessKey& process : std::set(host.processes)) dead.journals.EndProcess(process);
  for (const JobId job : std::set(dead.core.table().unattended())) dead.job_files.End(job);
  TakeHistory(dead, own);
  ReclaimDue(dead, own, reclaimer);
  InheritKept(dead, own);
  return true;
}

void RemoveScope(const StateDir& scope) {
  // The database first: without the journals it could lack a record that spares an object.
  unlink(scope.database().c_str());
  WalkTree(AT_FDCWD, scope.path(), true,
           [](int parent, const std::string& leaf, const struct statx& facts) {
             unlinkat(parent, leaf.c_str(), S_ISDIR(facts.stx_mode) ? AT_REMOVEDIR : 0);
             return true;
           });
  rmdir(scope.path().c_str());
}

}  // namespace

void SweepAbandonedScopes(Ledger& own, Reclaimer& reclaimer) {
  for (const StateDir& scope : own.dir.OtherScopes()) {
    const Fd lock = Open(scope.path(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!lock || LockFile(lock.get(), LockMode::kExclusive) != LockOutcome::kTaken ||
        !AllLocksAreFree(scope))
      continue;
    if (!Sweep(scope, own, reclaimer)) continue;
    RemoveScope(scope);
    LogInfo("swept the abandoned scope " + scope.path());
  }
}

}  // namespace shmwarden
