// The tracker's start, its upkeep and its end.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/process_scan.h"
#include "tracker/server/abandoned.h"
#include "tracker/server/log.h"
#include "tracker/server/tracker.h"

namespace shmwarden {
namespace {

constexpr size_t kPrunedEachTick = 200;
constexpr uint64_t kTicksBetweenSweeps = 30;
// The client that started us has yet to connect.
constexpr Duration kShortestIdle = 100ms;
constexpr Duration kUnfinishedAge = 10s;

}  // namespace

Status Tracker::Open() {
  OpenLog(ledger_.dir.log(), options_.echo_log);
  file_events_.Watch();
  if (Status opened = ledger_.Open(); !opened.ok()) {
    LogWarning(opened.error().message);
    return opened;
  }
  unlink(ledger_.dir.clean_exit().c_str());
  return connections_.Listen(ledger_.dir.socket());
}

void Tracker::Run() {
  LogInfo(Concat("shmwarden ", kVersion, " started, with ", table().resources().size(),
                 " resources on record"));
  SweepAbandonedScopes(ledger_, reclaimer_);
  RemoveUnfinishedFiles();

  loop_.OnReadable(watch_.fd());
  loop_.OnReadable(connections_.fd());
  loop_.OnReadable(file_events_.fd());
  loop_.OnReadable(instance_lock_.doorbell(), [this] {
    instance_lock_.ClearDoorbell();
    RestoreDirectory();
  });
  loop_.Every(1s, [this] { Tick(); });
  // Schedulers signal every process at once, and the owners have yet to die.
  for (const int number : {SIGTERM, SIGHUP}) loop_.OnSignal(number, [this] { draining_ = true; });
  loop_.OnSignal(SIGINT, [this] { stopping_ = true; });
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  loop_.WakeAfter(0s);
  loop_.Run();
  (void)ledger_.storage.History({});
  (void)ledger_.Commit();
  instance_lock_.Heartbeat();
  instance_lock_.MarkCleanExit();
  LogInfo("stopped");
}

void Tracker::Tick() {
  if (!restore_at_) RestoreDirectory();
  if (!recovering_) {
    ledger_.core.BindExpected();
    instance_lock_.Heartbeat();
    PruneGone();
  }
  reclaimer_.RetryPostponed();
  ledger_.journals.DropPages();
  job_looks_ = std::max(job_looks_, 1);
  if (++ticks_ % kTicksBetweenSweeps != 0) return;
  SweepAbandonedScopes(ledger_, reclaimer_);
  RemoveUnfinishedFiles();
  ledger_.FindFiles();
  malloc_trim(0);
}

// Programs remove objects without saying so.
void Tracker::PruneGone() {
  for (size_t count = 0; count < kPrunedEachTick; ++count) {
    const auto next = table().resources().upper_bound(pruned_to_);
    pruned_to_ = next == table().resources().end() ? 0 : next->first;
    if (pruned_to_ == 0) return;
    if (!IsDue(next->second)) ledger_.core.DropIfGone(pruned_to_);
  }
}

// A client makes its files under hidden names, and may be killed before it renames them.
void Tracker::RemoveUnfinishedFiles() {
  for (const std::string& directory : {ledger_.dir.journals(), ledger_.dir.jobs()}) {
    for (const std::string& leaf : List(directory)) {
      const std::string path = Concat(directory, '/', leaf);
      const auto facts = leaf.starts_with('.') ? StatAt(AT_FDCWD, path.c_str()) : std::nullopt;
      if (facts && SystemNow() - ToSystemTime(facts->stx_ctime) > kUnfinishedAge &&
          ProbeLockAt(AT_FDCWD, path) == LockState::kFree) {
        unlink(path.c_str());
      }
    }
  }
}

void Tracker::RestoreDirectory() {
  const StateDir& dir = ledger_.dir;
  const bool damaged = std::exchange(restore_at_, std::nullopt) || !instance_lock_.IsIntact();
  if (damaged || !Exists(dir.socket())) {
    // With nothing to lose, do not bring back what someone has deleted.
    const Result<bool> taken = damaged && HasNothingToWatch() ? false : instance_lock_.Take();
    if (!taken.ok()) return;
    if (!*taken) {
      stopping_ = true;
      return;
    }
    OpenLog(dir.log(), options_.echo_log);
    LogWarning("the state directory was deleted or damaged; restoring it");
    file_events_.Watch();
    ledger_.FindFiles();
    (void)connections_.Listen(dir.socket());
  }
  ledger_.storage.Maintain();
}

bool Tracker::HasNothingToWatch() const {
  return table().watched() == 0 && table().live().empty() && table().unattended().empty() &&
         ledger_.journals.empty() && reclaimer_.pending() == 0;
}

// An owner in another cgroup is not being shut down with us. Its next call starts a new tracker.
bool Tracker::IsDrained() const {
  const auto matters = [](const Job& job) {
    return std::ranges::any_of(job.resources.all(), [](const Resource* one) { return !one->kept; });
  };
  for (const auto& [id, job] : table().jobs()) {
    if (job.ended || !matters(job)) continue;
    if (job.members.empty()) return false;
    for (const Process* member : job.members) {
      if (SharesOurCgroup(member->key.pid)) return false;
    }
  }
  return !unsettled_ && reclaimer_.pending() == 0 && !reaper_.next_deadline();
}

bool Tracker::IsDone() {
  const SteadyTime now = SteadyNow();
  if (!HasNothingToWatch() || connections_.size() > 0) busy_at_ = now;
  return stopping_ || (options_.idle && now - busy_at_ > std::max(*options_.idle, kShortestIdle)) ||
         (draining_ && IsDrained());
}

void Tracker::ExitIfDone() {
  if (!IsDone()) return;
  // No one else can reach us now, so one more look sees all that was ever sent.
  if (instance_lock_.IsIntact()) unlink(ledger_.dir.socket().c_str());
  ledger_.journals.MarkReaderGone();
  CatchUp();
  if (IsDone()) {
    connections_.Send(ledger_.Commit(), false);
    loop_.Stop();
  } else {
    (void)connections_.Listen(ledger_.dir.socket());
    unsettled_ = true;
  }
}

}  // namespace shmwarden
