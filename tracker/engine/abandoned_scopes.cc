#include "tracker/engine/abandoned_scopes.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/log.h"
#include "common/base/places.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"
#include "common/sys/shm_directory.h"
#include "schema/bounds.h"
#include "schema/state_names.h"
#include "tracker/core/rules.h"
#include "tracker/engine/scope_visibility.h"
#include "tracker/engine/system_inputs.h"
#include "tracker/intake/own_files.h"
#include "tracker/intake/scope_files.h"
#include "tracker/intake/storage_in_view.h"
#include "tracker/intake/system_host.h"
#include "tracker/store/database_file.h"

namespace shmwarden {
namespace {

bool LiesInShm(Kind kind, const std::string& name) {
  return IsAtOrAbove(kShmDirectory, SpellThroughShm(OpsOf(kind).PathOf(name).value_or("")));
}

// Its pids may be other processes' here, so none of them is looked at.
struct DeadScopeHost final : SystemHost, Listener {
  // Outside /dev/shm its paths may be other files here, and only an identity can tell.
  std::optional<Found> FindExpected(Kind kind, const std::string& name) override {
    return LiesInShm(kind, name) ? SystemHost::FindExpected(kind, name) : std::nullopt;
  }
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) override {
    if (!intent.identity.known() && !LiesInShm(intent.object.kind, intent.object.name))
      return std::nullopt;
    return SystemHost::FindIntended(intent, pid);
  }
  bool HasEnded(const ProcessKey&) override { return false; }
  bool IsInTree(const ProcessKey&, JobId) override { return false; }
  std::string CommandOf(const ProcessKey&) override { return ""; }
  void Watch(const ProcessKey& process) override { processes.insert(process); }
  void KillOrphans(JobId) override {}
  void Announce(std::string_view, const Resource&, const Process*) override {}

  std::set<ProcessKey> processes;
};

// A scope stays for a tracker of its own to come back to, and a crash loop must not pile them up.
constexpr int kMostLeftInDoubt = 4;

// Ids and keys repeat from one IPC namespace to the next, so only a path means the same here.
bool IsInReach(const Resource& resource) {
  return OpsOf(resource.kind).PathOf(resource.name).has_value();
}

// All that another scope has on record. Nothing is committed to it.
class DeadScope {
 public:
  DeadScope(const StateDir& dir, const StatePlace& place)
      : dir_(dir),
        visibility_(place, dir.scope),
        journals_(dir.journals, views_),
        job_files_(dir.jobs, place, views_, 0),
        database_(dir.scope) {}

  bool Load() {
    if (!committer_.Load().ok()) return false;
    do {
      if (!reader_.ApplyRecords(kNever)) return false;
    } while (files_.HasUnread());
    reader_.ApplyLosses();
    return true;
  }

  bool HasLiveProcess() const {
    return std::ranges::any_of(host_.processes,
                               [&](const ProcessKey& one) { return visibility_.Sees(one); });
  }

  // Says whether there were any.
  bool KeepWhatMayHaveAnOwner(const Table& own) {
    core_.SetBlindSince(LastHeartbeat(dir_.scope));
    core_.BindExpected();
    bool has_kept = false;
    for (const auto& [id, resource] : core_.table().resources()) {
      if (!IsSpokenFor(resource) || !MayStillBeOwned(resource, own) || !IsThere(resource)) continue;
      core_.KeepInDoubt(id, Doubt::kOwnerOutOfSight);
      has_kept = true;
    }
    return has_kept;
  }

  void EndEverything() {
    reader_.ApplyEndings({.deaths = {host_.processes.begin(), host_.processes.end()}});
    Endings endings;
    for (const JobId job : core_.table().unattended()) {
      endings.jobs.push_back({job, job_files_.Probe(job) == JobFiles::Evidence::kNone});
    }
    (void)reader_.ApplyRecords(kNever);
    reader_.ApplyLosses();
    reader_.ApplyEndings(endings);
  }

  void RemoveLossSigns() { files_.RemoveLossSigns(); }

  void PassHistoryTo(Engine& own) {
    const auto history = committer_.History({.limit = limits::kHistoryRows});
    if (!history.ok()) return;
    for (const HistoryRow& entry : *history) own.committer().AddToHistory(entry);
  }

  void PassResourcesTo(Engine& own, const StatePlace& place) {
    const Result<OwnedDir> own_jobs = place.OpenChild(state_file::kJobs);
    for (const auto& [id, resource] : core_.table().resources()) {
      // A directory that is gone by name may still have to be emptied.
      const bool is_due = IsDue(resource) && IsInReach(resource) && resource.identity.known();
      if (is_due && resource.terms.ruling.is_listed && own_jobs.ok()) {
        const std::string list = MadeListNameOf(resource.identity);
        dir_.jobs.Link(list, *own_jobs, list);
      }
      if (is_due || (resource.kept && IsThere(resource))) own.core().Inherit(resource);
    }
  }

 private:
  bool IsThere(const Resource& resource) {
    return IsInReach(resource) && resource.identity.known() &&
           host_.Identify(resource.kind, resource.name, resource.identity.scheme)
               .Shows(resource.identity);
  }

  // An exec frees a journal's lock too. A tracker removes the journal when it sees one, so this
  // holds unless the tracker is known to have left before its clients. One of release 0.1 says so
  // only by its clean exit.
  bool HasTellingJournal(const Process& process) const {
    return journals_.HasWatchedOne(process.key) && !dir_.scope.Has(state_file::kCleanExit);
  }

  // `by_lock` says whether it is known to have held a lock that is now free.
  bool MayLive(const Process& process, bool by_lock = false) const {
    if (process.ended()) return false;
    return visibility_.Sees(process.key) ||
           !(by_lock || HasTellingJournal(process) || visibility_.SeesAll());
  }

  bool MayGoOn(const Job& job) {
    const auto [known, is_new] = jobs_that_may_go_on_.try_emplace(job.id);
    if (is_new) known->second = !job.ended && HasSignOfLife(job);
    return known->second;
  }

  bool HasSignOfLife(const Job& job) {
    using Evidence = JobFiles::Evidence;
    const Evidence evidence = job_files_.Probe(job.id);
    const bool file_speaks =
        (evidence == Evidence::kFree || evidence == Evidence::kFreeHere) && !job.outlives_file;
    const auto may_live = [&](const Process* member) { return MayLive(*member, file_speaks); };
    if (std::ranges::any_of(job.members, may_live)) return true;
    if (job.has_no_file) return false;
    if (evidence != Evidence::kFree && job_files_.IsHeldInAnotherScope(job.id)) return true;
    return !file_speaks &&
           (!visibility_.SeesAll() || !FindJobHolders(JobText(job.id)).found.empty());
  }

  bool MayStillBeOwned(const Resource& resource, const Table& own) {
    const Process& owner = *resource.owner;
    if (resource.terms.lifetime == Lifetime::kJob) {
      // Only one of two jobs would be passed on with it, and the sweeper may know the other.
      const auto is_known = [&](JobId id) { return own.FindJob(id) && !own.FindJob(id)->ended; };
      if (owner.job_id != resource.job_id && (is_known(owner.job_id) || is_known(resource.job_id)))
        return true;
      const Job* next = core_.table().FindJob(owner.job_id);
      return MayGoOn(*resource.job) || (next != nullptr && MayGoOn(*next));
    }
    // A client without a journal holds a lock too, but nobody sees when an exec takes it away.
    if (MayLive(owner, owner.image != 0 && resource.terms.ends_at_exec)) return true;
    return resource.terms.lifetime == Lifetime::kLastUser &&
           std::ranges::any_of(resource.attachers,
                               [&](const Process* one) { return MayLive(*one, true); });
  }

  const StateDir& dir_;
  const ScopeVisibility visibility_;
  std::map<JobId, bool> jobs_that_may_go_on_;
  SystemClock clock_;
  DeadScopeHost host_;
  MountViews views_{MountViews::kOfAnotherScope};
  Journals journals_;
  JobFiles job_files_;
  ScopeFiles files_{dir_.scope, journals_, job_files_, views_, [] { return true; }};
  DatabaseFile database_;
  StorageInView storage_{database_, views_};
  Core core_{host_, host_};
  RecordReader reader_{core_, files_, host_, host_, clock_};
  Committer committer_{core_, storage_, files_};
};

// Says whether the scope's records are no longer needed.
bool TakeOver(const StateDir& dir, const StatePlace& place, Engine& own, int& left_in_doubt) {
  DeadScope dead(dir, place);
  if (!dead.Load()) return false;
  const bool lives = dead.HasLiveProcess();
  const bool is_in_doubt = dead.KeepWhatMayHaveAnOwner(own.table());
  dead.EndEverything();
  dead.PassResourcesTo(own, place);
  if (lives || (is_in_doubt && ++left_in_doubt <= kMostLeftInDoubt)) {
    dir.scope.OpenFile(state_file::kPartlySwept, O_WRONLY | O_CREAT);
    return false;
  }
  dead.PassHistoryTo(own);
  // If this fails, the room that the scope takes may be just what is lacking.
  (void)own.committer().Commit();
  dead.RemoveLossSigns();
  LogInfo("swept the abandoned scope " + dir.scope.path());
  return true;
}

}  // namespace

void SweepAbandonedScopes(const StatePlace& place, Engine& own) {
  int left_in_doubt = 0;
  place.ForEachOtherScope([&](const OwnedDir& root, OwnedDir scope) {
    Fd lock = scope.OpenFile(".", O_RDONLY | O_DIRECTORY);
    if (!lock || LockFile(lock.get(), LockMode::kExclusive) != LockOutcome::kTaken) return;
    const Result<StateDir> dir = StateDir::Complete(std::move(scope), std::move(lock));
    if (!dir.ok() || !AllLocksAreFree(*dir)) return;
    if (!HasRecords(dir->scope) || TakeOver(*dir, place, own, left_in_doubt))
      RemoveScope(root, *dir);
  });
}

}  // namespace shmwarden
