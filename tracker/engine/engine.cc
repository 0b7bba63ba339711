#include "tracker/engine/engine.h"

#include <algorithm>

#include "common/base/places.h"

namespace shmwarden {
namespace {

// So that a stream of deaths cannot keep the clients waiting.
constexpr int kMostRounds = 4;
constexpr Duration kRemovalSlice = 3ms;

}  // namespace

Status Engine::Recover(SystemTime last_seen) {
  core_.SetBlindSince(last_seen);
  return committer_.Load();
}

void Engine::Turn(SocketClients& clients) {
  retries_are_ripe_ = reclaimer_.BeginTurn();
  CatchUp(clients);
  if (standing_ == Standing::kCannotRead) return;
  // Nobody is being answered during recovery, so there is no hurry to start.
  if (phase_ == Phase::kServing || standing_ == Standing::kCaughtUp)
    reclaimer_.RunFor(kRemovalSlice);
  if (phase_ == Phase::kRecovering && IsSwept()) {
    phase_ = Phase::kServing;
    core_.SetBlindSince(std::nullopt);
  }
  if (phase_ == Phase::kServing) {
    if (core_.CountDue() == 0) pruner_.Run();
    clients.AnswerQueries();
  }
  CommitAndAnswer(clients);
}

void Engine::CatchUp(SocketClients& clients) {
  bool has_read_all = false;
  for (int round = 0; round < kMostRounds; ++round) {
    inputs_.endings.Note(table(), clients.HasQueries(), noted_);
    if (!noted_.empty()) reclaimer_.NoteEnding();
    reader_.ApplySignsOfLife(noted_);
    // Any byte that is left in a socket could be the one that spares an object.
    const bool may_remove = !noted_.empty() || core_.CountDue() > 0 || retries_are_ripe_;
    const bool is_done = round > 0 && noted_.empty() && (has_read_all || !may_remove);
    standing_ = is_done ? Standing::kCaughtUp : Standing::kBehind;
    if (is_done) return;

    has_read_all = may_remove;
    if (!Read(clients, may_remove)) {
      standing_ = Standing::kCannotRead;
      noted_.jobs.clear();  // Unlike deaths, they are noted again.
      return;
    }
    reader_.ApplyEndings(std::exchange(noted_, {}));
  }
}

bool Engine::Read(SocketClients& clients, bool all) {
  clients.Receive(all);
  if (!reader_.ApplyRecords(inputs_.clock.Steady())) return false;
  const uint64_t sparing = core_.CountSparing();
  reader_.RepeatUnregisters(clients.ApplyChanges());
  if (core_.CountSparing() != sparing) committer_.NoteOnlyCopy();
  reader_.ApplyLosses();
  return true;
}

void Engine::CommitAndAnswer(SocketClients& clients) {
  TellOtherScopes();
  const Status committed = committer_.Commit();
  committer_.ReleaseRecords();
  if (phase_ == Phase::kServing) clients.SendAnswers(committed, IsSwept());
}

void Engine::TellOtherScopes() {
  std::vector<Takeover> takeovers;
  for (const auto& [id, by_adopt] : std::exchange(taken_over_, {})) {
    if (const Resource* resource = table().Find(id))
      takeovers.push_back(
          {{resource->kind, std::string(PlainName(resource->name))}, resource->identity, by_adopt});
  }
  if (!takeovers.empty()) inputs_.tell_other_scopes(takeovers);
}

void Engine::Tick() {
  if (phase_ != Phase::kServing) return;
  core_.BindExpected();
  reader_.LookForCutOffClients();
  pruner_.Tick();
}

Duration Engine::TimeToNextTurn(const SocketClients& clients) const {
  if (standing_ == Standing::kCannotRead) return kPollPeriod;
  const bool can_answer = phase_ == Phase::kServing && clients.HasAnswerableQueries();
  const bool can_work = core_.CountDue() > 0
                            ? !reclaimer_.saturated()
                            : committer_.HasBacklog() || (IsServing() && pruner_.HasWork());
  if (standing_ == Standing::kBehind || can_answer || can_work || reader_.HasMoreToApply())
    return 0s;
  const SteadyTime retry = reclaimer_.saturated() ? kNever : reclaimer_.next_retry();
  const Duration look = inputs_.endings.TimeToNextLook();
  return retry == kNever ? look : std::clamp<Duration>(retry - inputs_.clock.Steady(), 0s, look);
}

void Engine::Announce(std::string_view event, const Resource& resource, const Process* by) {
  if (!inputs_.watchers.HasWatchers()) return;
  inputs_.watchers.Broadcast(
      {std::string(event), inputs_.clock.System(), resource.kind,
       std::string(PlainName(resource.name)),
       by != nullptr ? ProcessView{by->key.pid, by->command} : ProcessView{}});
}

}  // namespace shmwarden
