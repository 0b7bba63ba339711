// One turn of the tracker. tracker.h says why it is in this order.
#include <algorithm>

#include "common/base/clock.h"
#include "common/sys/process.h"
#include "common/sys/process_scan.h"
#include "tracker/server/tracker.h"

namespace shmwarden {
namespace {

constexpr int kMostRounds = 4;
constexpr size_t kFairShareBytes = size_t{64} << 10;
constexpr size_t kWholeBufferBytes = size_t{1} << 20;  // More than a socket can hold.
constexpr Duration kRemovalSlice = 5ms;
constexpr size_t kQueriesPerTurn = 2;
constexpr Duration kPollPeriod = 50ms;
constexpr Duration kLookAgain = 2ms;
// Long enough for an `rm -r` to finish.
constexpr Duration kRestoreDelay = 200ms;

bool HasQueries(const Connection* client) { return !client->queries.empty(); }

}  // namespace

void Tracker::Turn() {
  if (file_events_.TakeDirectoryLost()) restore_at_ = SteadyNow() + kRestoreDelay;
  if (restore_at_ && *restore_at_ <= SteadyNow()) RestoreDirectory();
  CatchUp();
  if (!unsettled_ || !recovering_) reclaimer_.RunFor(kRemovalSlice);
  for (const JobId job : std::exchange(orphaned_, {})) reaper_.Begin(job);
  reaper_.Continue();

  const auto swept = [&] { return !unsettled_ && reclaimer_.pending() == 0; };
  if (recovering_ && swept()) {
    recovering_ = false;
    ledger_.core.SetBlindSince(std::nullopt);
  }
  for (Connection* client : connections_.active()) {
    if (recovering_ || client->awaits_sweep()) continue;
    AnswerQueries(*client,
                  client->queries.size() - std::min(client->queries.size(), kQueriesPerTurn));
  }
  const Status committed = ledger_.Commit();
  if (!recovering_) connections_.Send(committed, swept());
  ExitIfDone();
  loop_.WakeAfter(TimeToNextTurn());
}

// One ending can reveal the next, as a worker's death does its job's. And a query must see every
// death that came before it. So this goes round until nothing new has ended.
void Tracker::CatchUp() {
  for (int round = 0; round < kMostRounds; ++round) {
    const bool asked = std::ranges::any_of(connections_.active(), HasQueries);
    const Endings endings = NoteEndings(asked);
    unsettled_ = round == 0 || !endings.empty();
    if (!unsettled_) return;

    const bool may_remove = !endings.empty() || ledger_.core.CountDue() > 0;
    connections_.Receive(may_remove ? kWholeBufferBytes : kFairShareBytes);
    const SteadyTime cutoff = SteadyNow();
    file_events_.Drain();
    ledger_.CatchUp(cutoff);
    for (Connection* client :
         std::vector(connections_.active().begin(), connections_.active().end())) {
      client->TakeLines([&](int32_t writer, const auto& line) { Handle(*client, writer, line); });
    }
    ApplyEndings(endings);
  }
}

Tracker::Endings Tracker::NoteEndings(bool asked) {
  const bool poll = SteadyNow() - polled_at_ >= kPollPeriod;
  if (poll) polled_at_ = SteadyNow();
  if (poll && !file_events_.working()) ledger_.journals.SuspectAll();
  if (file_events_.TakeJobFileClosed()) job_looks_ = kLooksAfterClose;

  Endings endings{watch_.Collect(poll || asked), ledger_.journals.FindExecs()};
  const bool look_at_jobs = job_looks_ > 0 || asked || (poll && !file_events_.working());
  job_looks_ = table().unattended().empty() ? 0 : std::max(job_looks_ - 1, 0);
  if (!look_at_jobs) return endings;
  for (const JobId id : std::set(table().unattended())) {
    if (JobHasEnded(*table().FindJob(id))) endings.jobs.push_back(id);
  }
  return endings;
}

// A native program may have closed every descriptor, so its tree is also searched for by name.
bool Tracker::JobHasEnded(const Job& job) {
  if (!ledger_.job_files.IsFree(job.id)) return false;
  if (!job.whole_tree) return true;
  const TreeMembers members = FindTreeMembers(JobText(job.id));
  for (const ProcessKey& member : members.found) {
    if (table().FindLive(member) != nullptr) continue;
    (void)ledger_.core.Apply(member, op::Join{CommandOf(member), job.id}, {});
  }
  if (!members.certain) job_looks_ = std::max(job_looks_, 1);
  return members.found.empty() && members.certain;
}

void Tracker::ApplyEndings(const Endings& endings) {
  for (const journal::FileName& writer : endings.execs) ledger_.journals.EndImage(writer);
  for (const ProcessKey& process : endings.deaths) ledger_.journals.EndProcess(process);
  for (const JobId job : endings.jobs) ledger_.job_files.End(job);
  if (!endings.empty()) job_looks_ = std::max(job_looks_, 1);
}

Duration Tracker::TimeToNextTurn() const {
  const bool answerable =
      !recovering_ && std::ranges::any_of(connections_.active(), [](auto* client) {
        return HasQueries(client) && !client->awaits_sweep();
      });
  if (unsettled_ || answerable || watch_.HasUncollected() || ledger_.job_files.HasUnread() ||
      (ledger_.core.CountDue() > 0 ? !reclaimer_.saturated() : ledger_.storage.HasBacklog())) {
    return 0s;
  }
  if (job_looks_ > 0 || ledger_.journals.HasSuspects()) return kLookAgain;
  const bool polls = !file_events_.working() || !watch_.polling_reason().empty() || restore_at_;
  const Duration wait = polls ? kPollPeriod : 1s;
  return std::min(wait, reaper_.next_deadline().value_or(kNever) - SteadyNow());
}

}  // namespace shmwarden
