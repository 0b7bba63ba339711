#include "tracker/stage/staging.h"

#include <fmt/format.h>

#include "common/base/text.h"
#include "tracker/stage/copier.h"
#include "tracker/stage/room.h"

namespace shmwarden {
namespace {

constexpr int kMostCopies = 2;
constexpr Duration kTimeToJoin = 1s;
constexpr Duration kLookAtOlderCopyEvery = 200ms;
// One who leaves can do without its turn, and must not hang on one who has been stopped in it.
constexpr Duration kPatienceWithTurn = 5s;

class Staging {
 public:
  Staging(std::string source, StagePlace& place, StageWatcher& watcher)
      : source_(std::move(source)), place_(place), watcher_(watcher) {}

  Status SurveyAgain() {
    Result<Survey> survey =
        SurveySource(source_, ParentOf(place_.path), [&] { return watcher_.GoOn(); });
    SHMWARDEN_TRY(survey);
    if (survey->special_file == source_)
      return Error{kBadRequest, Quoted(source_) + " is neither a file nor a directory"};
    survey_ = std::move(*survey);
    return {};
  }

  // Fails with EBUSY while jobs use an older copy.
  Result<StagedCopy> TakeTurn(SteadyTime deadline) {
    const auto waiting = [&](const Obstacles& obstacles) {
      if (!obstacles.holders.empty()) watcher_.WaitsFor(DescribeTurn(obstacles.holders.front()));
      return watcher_.GoOn();
    };
    Result<Holding> turn = place_.turn.Acquire({deadline, Reach::kProgram, waiting});
    if (turn.Is(ETIMEDOUT))
      return Error{kTimedOut, "another job is still at work on " + Quoted(place_.path)};
    SHMWARDEN_TRY(turn);
    Result<StagedCopy> copy = JoinOrMake();
    (void)turn->Release();
    return copy;
  }

 private:
  std::string DescribeTurn(const LockHolder& holder) const {
    if (!holder.is_at_work()) return "its turn: " + Describe(holder);
    return fmt::format("process {}, which is at work on {}", holder.stamp->process.pid,
                       Quoted(place_.path));
  }

  Result<StagedCopy> JoinOrMake() {
    Result<StagedCopy> found = StagedCopy::Find(place_);
    if (!found.ok()) return found.Is(ENOENT) ? Make() : found.error();
    // It may be our own survey that is out of date.
    if (!found->IsCopyOf(survey_) && !std::exchange(has_met_older_copy_, true))
      SHMWARDEN_TRY(SurveyAgain());
    // One that nobody uses is due, and the job that was killed may have damaged it.
    if (found->IsCopyOf(survey_) && (found->had_users() || found->IsSpared())) {
      found->Register();
      return found;
    }
    const std::string what = found->source() == Printable(source_)
                                 ? Quoted(source_) + " from before it changed"
                                 : Quoted(found->source());
    // It is closed too, since an open file would keep its room.
    const Status removed = std::exchange(*found, {}).Leave();
    if (!removed.Is(EBUSY)) return removed.ok() ? Make() : removed.error();
    return Error{SystemCode(EBUSY),
                 fmt::format("the jobs that use {}, a copy of {}", Quoted(place_.path), what)};
  }

  Result<StagedCopy> Make() {
    for (int copies = 1;; ++copies) {
      SHMWARDEN_TRY(StagedCopy::ClearDraft(place_));
      SHMWARDEN_TRY(CheckRoom(source_, survey_, ParentOf(place_.path)));
      const uint64_t before = survey_.fingerprint;
      Result<StagedCopy> made = StagedCopy::Make(
          place_, source_, survey_, [&](const auto& draft) { return Fill(draft, before); });
      if (made.ok() || survey_.fingerprint == before || copies == kMostCopies) return made;
    }
  }

  Status Fill(const std::string& draft, uint64_t fingerprint) {
    watcher_.Begins(survey_);
    Status copied = CopySource(source_, draft, [&](uint64_t bytes) {
      watcher_.HasCopied(bytes, survey_);
      return watcher_.GoOn();
    });
    SHMWARDEN_TRY(SurveyAgain());
    if (survey_.fingerprint != fingerprint) {
      return Error{SystemCode(EAGAIN),
                   Quoted(source_) + " changes while it is copied; stage it when it is complete"};
    }
    if (!copied.Is(ENOSPC)) return copied;
    return Error{copied.error().code,
                 fmt::format("{}; it needs {} in all, and others have taken room meanwhile",
                             copied.error().message, HumanBytes(survey_.room))};
  }

  const std::string source_;
  StagePlace& place_;
  StageWatcher& watcher_;
  Survey survey_;
  bool has_met_older_copy_ = false;
};

}  // namespace

Result<StagedCopy> Stage(const std::string& source, StagePlace& place,
                         std::optional<Duration> patience, StageWatcher& watcher) {
  const std::optional<std::string> real = RealPath(source);
  if (!real) return SystemError("cannot read " + Quoted(source));
  if (IsAtOrAbove(*real, place.path) || IsAtOrAbove(place.path, *real)) {
    return Error{kBadRequest, fmt::format("{} and {} lie one in the other; choose another place",
                                          Quoted(*real), Quoted(place.path))};
  }
  Staging staging(*real, place, watcher);
  SHMWARDEN_TRY(staging.SurveyAgain());
  const SteadyTime deadline = SteadyNow() + patience.value_or(0s);
  // One who only joins has the turn for a moment, and no timeout is meant to end at that.
  const SteadyTime for_turn = patience ? std::max(deadline, SteadyNow() + kTimeToJoin) : kNever;
  while (true) {
    Result<StagedCopy> copy = staging.TakeTurn(for_turn);
    if (!copy.Is(EBUSY)) return copy;
    if (SteadyNow() >= deadline) {
      return Error{
          kTimedOut,
          fmt::format(
              "{}, have not ended; give a {}timeout to wait for them, or choose another place",
              copy.error().message, patience ? "longer " : "")};
    }
    watcher.WaitsFor(copy.error().message);
    Nap(kLookAtOlderCopyEvery);
    SHMWARDEN_TRY(watcher.GoOn());
  }
}

Status Unstage(StagedCopy& copy, StagePlace& place) {
  // In the queue we are behind all who have waited for this copy, so they have joined by our turn.
  Result<Holding> turn =
      place.turn.Acquire({.deadline = SteadyNow() + kPatienceWithTurn, .reach = Reach::kProgram});
  Status left = copy.Leave();
  if (turn.ok()) (void)turn->Release();
  return left.Is(EBUSY) || left.Is(EEXIST) ? Status() : left;
}

}  // namespace shmwarden
