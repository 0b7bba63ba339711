#include "tracker/daemon/daemon.h"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/log.h"
#include "common/base/text.h"
#include "schema/bounds.h"
#include "tracker/daemon/log_file.h"
#include "tracker/daemon/reaper_watch.h"
#include "tracker/engine/abandoned_scopes.h"
#include "tracker/engine/other_scopes.h"
#include "tracker/intake/loss_signs.h"
#include "tracker/intake/own_files.h"

namespace shmwarden {
namespace {

constexpr Duration kTickPeriod = 1s;
constexpr uint64_t kTicksBetweenTidying = 30;
constexpr size_t kCrowd = 4;

}  // namespace

Daemon::Daemon(const ServeOptions& options, InstanceLock& lock, size_t descriptors)
    : lock_(lock),
      detached_(options.detached),
      objects_(lock.place()),
      database_(lock.dir().scope),
      journals_(lock.dir().journals, views_),
      job_files_(lock.dir().jobs, lock.place(), views_, descriptors / 8),
      file_events_(journals_, job_files_),
      records_(lock.dir().scope, journals_, job_files_, views_, [this] { return LookForNews(); }),
      processes_(descriptors / 2),
      endings_(processes_, journals_, job_files_, file_events_),
      connections_(std::min(limits::kConnections, descriptors * 3 / 8),
                   [this](Fd passed) { job_files_.TakeFirstFile(std::move(passed)); }),
      engine_({clock_, host_, endings_, records_, storage_, objects_, connections_,
               [this](auto work, auto done) { loop_.Offload(std::move(work), std::move(done)); },
               [this](auto takeovers) { TellOtherScopes(lock_.place(), takeovers); },
               EventLoop::SideBySide}),
      orphans_(engine_.table(), job_files_),
      router_({engine_, orphans_, connections_, *this, lock.place(), views_}),
      life_cycle_(options.idle, engine_, journals_, orphans_),
      keeper_(
          lock, [this] { return life_cycle_.HasNothingToWatch(); }, [this] { MoveIn(); }),
      loop_([this] { Turn(); }) {}

Daemon::~Daemon() { CloseLog(); }

Status Daemon::Open() {
  OpenLog(lock_.dir().scope, !detached_);
  // Before the files are listed, so that none can appear unseen.
  file_events_.Watch(lock_.dir());
  if (Status recovered = engine_.Recover(LastHeartbeat(lock_.dir().scope)); !recovered.ok()) {
    LogWarning(recovered.error().message);
    return recovered;
  }
  lock_.MarkRunning();
  journals_.MarkWatched(true);
  lock_.ShowLife();
  return Listen();
}

Status Daemon::Listen() { return connections_.Listen(lock_.dir().scope); }

void Daemon::Run() {
  LogInfo(fmt::format("shmwarden {} started, with {} resources on record", kVersion,
                      engine_.table().resources().size()));
  Tidy();
  size_t neighbours = 0;
  lock_.place().ForEachOtherScope([&](const OwnedDir&, const OwnedDir&) { ++neighbours; });
  // Each tracker's state takes room, so in a crowd of them none lingers.
  if (detached_ && neighbours >= kCrowd) life_cycle_.ExitWhenIdle();
  for (const int fd : {processes_.fd(), connections_.fd(), file_events_.fd()}) loop_.OnReadable(fd);
  loop_.OnReadable(lock_.doorbell(), [this] {
    lock_.ClearDoorbell();
    keeper_.Inspect();
  });
  loop_.Every(kTickPeriod, [this] { Tick(); });
  for (const int number : {SIGTERM, SIGHUP})
    loop_.OnSignal(number, [this] {
      life_cycle_.Drain();
      engine_.reclaimer().Hurry(kNever);
    });
  loop_.OnSignal(SIGINT, [this] { life_cycle_.Stop(); });
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  loop_.WakeAfter(0s);
  loop_.Run();
  journals_.MarkWatched(false);
  engine_.committer().FlushHistory();
  engine_.CommitAndAnswer(router_);
  lock_.Heartbeat();
  if (!engine_.HasUnsaved()) lock_.MarkCleanExit();
  LogInfo("stopped");
}

void Daemon::Turn() {
  engine_.Turn(router_);
  for (const JobId job : engine_.TakeOrphanedJobs()) orphans_.Begin(job);
  orphans_.Continue();
  if (ShouldExit()) ExitUnlessNeeded();
  // The sockets that it could not deal with stay readable, and would wake the loop at once.
  if (engine_.CannotRead()) Nap(kPollPeriod);
  const SteadyTime deadline = std::min(orphans_.next_deadline(), keeper_.next_deadline());
  loop_.WakeAfter(std::min({engine_.TimeToNextTurn(router_), deadline - SteadyNow(), kTickPeriod}));
}

void Daemon::Tick() {
  keeper_.Inspect();
  // In a directory that is being deleted, a new database would only be in the way.
  if (lock_.HasItsFile()) database_.Maintain();
  engine_.Tick();
  // The next tracker takes the heartbeat to mean that expected objects were being looked for.
  engine_.IsServing() ? lock_.Heartbeat() : lock_.ShowLife();
  if (!engine_.CannotRead()) views_.Tidy(engine_.table());
  const bool is_idle = life_cycle_.HasNothingToWatch() && connections_.size() == 0;
  if (detached_ && engine_.IsSwept() && HoldsUpItsReaper(is_idle)) life_cycle_.Stop();
  journals_.DropPages();
  endings_.LookAtJobs();
  if (++ticks_ % kTicksBetweenTidying != 0) return;
  Tidy();
  file_events_.Rescan();
  malloc_trim(0);
}

void Daemon::Tidy() {
  if (lock_.place().LeadsTo(lock_.dir())) SweepAbandonedScopes(lock_.place(), engine_);
  RemoveDrafts(lock_.dir(), SystemNow());
  if (engine_.IsServing()) RemoveSpentLists(lock_.dir().jobs, engine_.table(), SystemNow());
  RemoveStrayFlags(lock_.dir().journals);
}

// The events first, while their files are still looked for in the directory where they happened.
bool Daemon::LookForNews() {
  file_events_.Drain();
  return keeper_.Follow();
}

void Daemon::MoveIn() {
  OpenLog(lock_.dir().scope, !detached_);
  LogWarning("the state directory was deleted or damaged; restoring it");
  file_events_.Watch(lock_.dir());
  file_events_.Rescan();
  (void)Listen();
  database_.Maintain();
}

bool Daemon::ShouldExit() {
  return keeper_.HasGivenUp() || life_cycle_.ShouldExit(connections_.size() > 0);
}

void Daemon::ExitUnlessNeeded() {
  // No one else can reach us now, so one more look sees all that was ever sent.
  if (lock_.HasItsFile()) lock_.dir().scope.RemoveFile(state_file::kSocket);
  journals_.MarkReaderGone();
  engine_.CatchUp(router_);
  if (ShouldExit()) return loop_.Stop();
  (void)Listen();
  engine_.Turn(router_);
}

bool Daemon::Stop(bool only_if_idle) {
  // The one connection is the asker's.
  if (!only_if_idle || (life_cycle_.HasNothingToWatch() && connections_.size() == 1))
    life_cycle_.Stop();
  return life_cycle_.stopping();
}

StatusView Daemon::CurrentStatus() {
  const Table& table = engine_.table();
  const OwnedDir& scope = lock_.dir().scope;
  StatusView status = StatusOfScope(scope.path());
  status.running = true;
  status.pid = getpid();
  status.version = kVersion;
  status.started = started_;
  status.processes = table.live().size();
  for (const auto& [id, job] : table.jobs()) status.jobs += job.ended || job.is_plain_run() ? 0 : 1;
  status.resources = table.resources().size();
  status.reclaiming = engine_.reclaimer().pending();
  status.reclaimed = engine_.reclaimer().reclaimed();
  status.reclaimed_bytes = engine_.reclaimer().reclaimed_bytes();
  status.waiting = engine_.reclaimer().waiting();
  status.in_doubt = table.in_doubt();
  const auto warn = [&](const std::string& effect, const std::string& cause) {
    if (!cause.empty()) status.warnings.push_back(effect + cause);
  };
  warn("deaths are noticed by polling, up to 50 ms late: ", processes_.polling_reason());
  warn("jobs and execs are noticed by polling, up to 50 ms late: ", file_events_.failure());
  warn("", engine_.committer().Warning());
  if (scope.path() != lock_.place().usual_path()) {
    status.warnings.push_back(fmt::format("state is in {}, because another user took {}",
                                          Quoted(ParentOf(scope.path())),
                                          Quoted(lock_.place().usual_root())));
  }
  return status;
}

}  // namespace shmwarden
