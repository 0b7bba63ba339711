#include "libclient/objects/leftovers.h"

#include <sys/resource.h>

#include <atomic>

#include "common/base/clock.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

// By then a tracker has removed some ten thousand objects unasked.
constexpr Duration kMoment = 100ms;

// Each child adds its page faults when it is reaped, however it was started.
std::atomic<long> faults_of_children = 0;
std::atomic<SteadyTime> noticed_at = SteadyTime();

bool MayHaveTracker() {
  if (Session()->user()) return true;
  const Result<OwnedDir> scope = StatePlace::OfThisProcess().OpenScope();
  return scope.ok() && scope->Has(state_file::kSocket);
}

}  // namespace

bool HasJustReaped() noexcept {
  rusage children{};
  if (getrusage(RUSAGE_CHILDREN, &children) != 0 || children.ru_minflt == 0) return false;
  if (children.ru_minflt == faults_of_children) return SteadyNow() - noticed_at.load() < kMoment;
  // In this order, so that another thread never finds the new count with the old time.
  noticed_at = SteadyNow();
  faults_of_children = children.ru_minflt;
  return true;
}

void SettleLeftover(const ObjectName& object) {
  if (MayHaveTracker()) Settle({.object = object, .or_attach = true});
}

}  // namespace shmwarden
