#include "libclient/python/native/family.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "common/sys/settings.h"
#include "libclient/abi/chosen_lifetime.h"
#include "libclient/abi/hooks.h"

namespace shmwarden::python::family {
namespace {

std::atomic<Tracker> tracker = Tracker::kUndecided;
std::atomic<unsigned> chosen_lifetime = SHMWARDEN_DEFAULT;
std::atomic<bool> has_begun = false;
std::atomic<bool> uses_tracker = false;
std::atomic<bool> has_created = false;
std::atomic<bool> has_been_seen = false;
std::atomic<bool> has_job = false;
std::atomic<bool> is_worker = false;
thread_local Fork next_fork = Fork::kRaw;

void EnsureJob() {
  if (const int fd = OpenJob(); fd >= 0) close(fd);
}

// The stock tracker's workers get no job from us, so only ours can stand for them.
bool OpenJobForSeen() {
  if (tracker == Tracker::kStock) return false;
  if (!has_job) EnsureJob();
  has_been_seen = true;
  return has_job;
}

bool MayOwnWhatFollowsForks() { return has_created && chosen_lifetime == SHMWARDEN_DEFAULT; }

// The C library calls this, so it also sees daemon() and the forks of extension modules.
void BeforeAnyFork() {
  const Fork fork = std::exchange(next_fork, Fork::kRaw);
  if (fork == Fork::kExec) return;
  const int before = errno;
  if (uses_tracker || has_created || (fork == Fork::kWorker && tracker == Tracker::kOurs))
    EnsureJob();
  if (fork == Fork::kRaw && MayOwnWhatFollowsForks())
    shmwarden_hook_send(kHookShare, 0, nullptr, 0);
  errno = before;
}

void InAnyChild() {
  // Without the shim, a process's own objects are not its job's just because it was forked.
  is_worker = is_worker || (has_job && tracker == Tracker::kOurs);
  has_created = false;
}

}  // namespace

Tracker ChooseTracker(Tracker wanted) {
  Tracker before = Tracker::kUndecided;
  return tracker.compare_exchange_strong(before, wanted) ? wanted : before;
}

Tracker ChosenTracker() { return tracker; }

bool Begin() {
  if (!has_begun.exchange(true)) {
    shmwarden_hook_at_fork(BeforeAnyFork, InAnyChild);
    shmwarden_hook_on_seen(OpenJobForSeen);
    on_exit([](int status, void*) { AnnounceExit(status); }, nullptr);
  }
  chosen_lifetime = LifetimeNamed(settings::kLifetime.Get(), SHMWARDEN_DEFAULT);
  return chosen_lifetime != SHMWARDEN_DEFAULT || !settings::kLifetime.IsSet();
}

unsigned Claim(int kind) {
  has_created.store(true, std::memory_order_relaxed);
  constexpr unsigned kAlways = kHookEndsAtExec | kHookOrAttach;
  if (chosen_lifetime != SHMWARDEN_DEFAULT) return kAlways | chosen_lifetime << kHookLifetimeShift;
  // A worker may queue the name and exit before its parent attaches.
  if (is_worker && kind != SHMWARDEN_SEM) return kAlways | SHMWARDEN_JOB << kHookLifetimeShift;
  return kAlways | kHookFollowsFork;
}

void NoteUseOfTracker() { uses_tracker.store(true, std::memory_order_relaxed); }

int OpenJob() {
  const int fd = shmwarden_hook_job_fd();
  if (fd >= 0) has_job = true;
  return fd;
}

bool Join(int fd) {
  if (shmwarden_hook_join(fd) != 0) return false;
  return uses_tracker = has_job = is_worker = true;
}

void ShareSemaphore(const char* name) {
  if (!has_job) EnsureJob();
  shmwarden_hook_send(kHookShare, SHMWARDEN_SEM, name, 0);
}

void Expect(Fork fork) { next_fork = fork; }

void AnnounceExit(int status) {
  if (has_job && (has_created || has_been_seen))
    shmwarden_hook_send(kHookLeave, 0, nullptr, status == 0 ? kHookSucceeded : 0U);
}

}  // namespace shmwarden::python::family
