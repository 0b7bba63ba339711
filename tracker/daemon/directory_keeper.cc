#include "tracker/daemon/directory_keeper.h"

#include <algorithm>
#include <array>

#include "common/base/log.h"

namespace shmwarden {
namespace {

// Long enough for an `rm -r` to finish.
constexpr Duration kRebuildDelay = 200ms;
constexpr std::array kNoWayThere{ENOENT, ENOTDIR, ELOOP, EACCES};

}  // namespace

bool DirectoryKeeper::Follow() {
  if (HasGivenUp()) return false;
  const bool inspect = std::exchange(inspect_, false);
  const StateDir& dir = lock_.dir();
  if (lock_.place().LeadsTo(dir)) {
    state_ = State::kAtHome;
    if (inspect && (!lock_.HasItsFile() || !dir.scope.Has(state_file::kSocket))) TakeAgain();
    return !HasGivenUp();
  }
  if (HasBeenMadeAgain()) return TakeAgain();

  // There is no directory, so there is no new journal either.
  if (state_ == State::kDeleted && SteadyNow() < rebuild_at_) return true;
  rebuild_at_ = SteadyNow() + kRebuildDelay;
  if (std::exchange(state_, State::kDeleted) == State::kAtHome) return true;
  if (has_nothing_to_lose_()) {
    state_ = State::kGivenUp;  // We do not bring back for nothing what someone has deleted.
  } else {
    TakeAgain();
  }
  return !HasGivenUp();
}

bool DirectoryKeeper::HasBeenMadeAgain() const {
  // What is missing, out of reach or not to be trusted is of no use to a client either. Any other
  // failure, such as a lack of descriptors, leaves that open.
  const auto may_be_usable = [](const Result<OwnedDir>& directory) {
    const auto is_the_failure = [&](int number) { return directory.Is(number); };
    return directory.ok() || (directory.error().code != kForbidden &&
                              std::ranges::none_of(kNoWayThere, is_the_failure));
  };
  const Result<OwnedDir> scope = lock_.place().OpenScope();
  if (!scope.ok()) return may_be_usable(scope);
  return may_be_usable(scope->OpenChild(state_file::kJournals)) &&
         may_be_usable(scope->OpenChild(state_file::kJobs));
}

bool DirectoryKeeper::TakeAgain() {
  const Result<bool> taken = lock_.Take();
  const std::string failure = taken.ok() ? "" : taken.error().message;
  if (std::exchange(last_failure_, failure) != failure && !taken.ok()) LogWarning(failure);
  if (!taken.ok()) return false;
  state_ = *taken ? State::kAtHome : State::kGivenUp;
  if (*taken) move_in_();
  return *taken;
}

}  // namespace shmwarden
