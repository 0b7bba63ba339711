#include "tracker/cli/remote.h"
#include <fmt/format.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "libclient/link/launcher.h"
#include "schema/state_names.h"
#include "tracker/cli/output/terminal.h"

namespace shmwarden {
namespace {

// A tracker that is recovering from a large crash answers late.
constexpr Duration kPatience = 10s;
constexpr Duration kPatienceWithOthers = 2s;
constexpr Duration kSweepCheckPeriod = 200ms;

SteadyTime Deadline() { return SteadyNow() + kPatience; }

bool HasAbandonedNeighbour(const StatePlace& place) {
  bool found = false;
  place.ForEachOtherScope([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    found = found || (scope.ProbeLock(".") == LockState::kFree && HasRecords(scope));
  });
  return found;
}

// Whether a killed tracker or an abandoned scope may have left work undone.
bool HasStateToRecover(const StatePlace& place) {
  const Result<OwnedDir> scope = place.OpenScope();
  return (scope.ok() && HasRecords(*scope) && !scope->Has(state_file::kCleanExit)) ||
         HasAbandonedNeighbour(place);
}

}  // namespace

bool HasState(const StatePlace& place) {
  const Result<OwnedDir> scope = place.OpenScope();
  return (scope.ok() && HasRecords(*scope)) || HasAbandonedNeighbour(place);
}

Result<Channel> ConnectWhenThereIsRoom(const StatePlace& place) {
  const SteadyTime deadline = Deadline();
  Result<Channel> channel = Channel::Connect(place);
  if (!channel.Is(ETIMEDOUT)) return channel;
  while (channel.Is(ETIMEDOUT) && SteadyNow() < deadline) {
    Nap(10ms);
    channel = Channel::Connect(place);
  }
  SHMWARDEN_TRY(channel);
  // The answer shows that the queue has drained, so the command's next connection finds room too.
  SHMWARDEN_TRY(channel->Ask({op::Hello{}}, deadline));
  return channel;
}

Result<bool> StopTracker(Channel& channel, bool only_if_idle) {
  const Result<Reply> status = channel.Ask({op::GetStatus{}}, Deadline());
  SHMWARDEN_TRY(status);
  const int32_t pid = ReadStatus(status->line).pid;
  const ProcessKey tracker{pid, ReadStat(pid).value_or(ProcessStat{}).start};
  const Result<Reply> reply = channel.Ask({op::Stop{only_if_idle}}, Deadline());
  SHMWARDEN_TRY(reply);
  for (const SteadyTime deadline = Deadline(); reply->gone && !HasEnded(tracker); Nap(1ms)) {
    if (SteadyNow() > deadline)
      return Error{kTimedOut, fmt::format("process {} has not ended", pid)};
  }
  return reply->gone;
}

Result<Remote> Remote::Open(Start start) {
  StatePlace place = StatePlace::OfThisProcess();
  Remote remote;
  Result<Channel> channel = ConnectWhenThereIsRoom(place);
  if (channel.Is(ETIMEDOUT)) return channel.error();
  if (!channel.ok() && channel.error().code == kUnavailable) {
    if (start == kNever) return remote;
    const bool recovers = start >= kAlways || HasStateToRecover(place);
    if (!recovers && (start != kToRead || !HasState(place))) return remote;
    remote.transient_ = !recovers || start == kBriefly;
  }
  // Through the launcher in any case, which gets past a tracker that is just exiting.
  // Only to look is no reason to replace a tracker from an older release.
  SHMWARDEN_TRY(start >= kAlways ? GreetTracker(place, Deadline())
                                 : AskTracker(place, {op::Hello{}}, Deadline()).status());
  channel = ReachTracker(place, Deadline());
  SHMWARDEN_TRY(channel);
  remote.channel_ = std::move(*channel);
  // So that the answers cover what a container has left since the tracker last looked.
  if (start == kToRead && HasAbandonedNeighbour(place)) SHMWARDEN_TRY(remote.Sweep());
  remote.opened_with_ = start;
  return remote;
}

Result<Remote> Remote::OfScope(const OwnedDir& scope) {
  Result<Channel> channel = Channel::Connect(scope);
  SHMWARDEN_TRY(channel);
  SHMWARDEN_TRY(channel->Ask({op::Hello{}}, SteadyNow() + kPatienceWithOthers));
  Remote remote;
  remote.channel_ = std::move(*channel);
  return remote;
}

Remote::~Remote() {
  if (transient_ && channel_) (void)StopTracker(*channel_, true);
}

Result<Reply> Remote::Ask(const Request& request) { return channel().Ask(request, Deadline()); }

template <typename Query>
auto Remote::AskItOrItsSuccessor(const Query& query) {
  auto answer = query(*this);
  if (answer.ok() || answer.error().code != kUnavailable || !opened_with_) return answer;
  Result<Remote> next = Open(*opened_with_);
  if (!next.ok()) return answer;
  answer = query(*next);
  if (next->running()) {
    channel_ = std::move(next->channel_);
    transient_ = std::exchange(next->transient_, false);
  }
  return answer;
}

Result<StatusView> Remote::GetStatus() {
  return AskItOrItsSuccessor([](Remote& remote) { return remote.AskForStatus(); });
}

Result<StatusView> Remote::AskForStatus() {
  if (!running()) {
    const StatePlace place = StatePlace::OfThisProcess();
    return StatusOfScope(fmt::format("{}/{}", place.FindRoot(), place.scope_name()));
  }
  const Result<Reply> reply = Ask({op::GetStatus{}});
  SHMWARDEN_TRY(reply);
  return ReadStatus(reply->line);
}

template <typename Listing, typename Row>
Result<std::vector<Row>> Remote::AllPages(const Listing& listing,
                                          Page<Row> (*read)(std::string_view)) {
  return AskItOrItsSuccessor([&](Remote& remote) { return remote.AskForPages(listing, read); });
}

template <typename Listing, typename Row>
Result<std::vector<Row>> Remote::AskForPages(Listing listing, Page<Row> (*read)(std::string_view)) {
  std::vector<Row> rows;
  while (running()) {
    const Result<Reply> reply = Ask({listing});
    SHMWARDEN_TRY(reply);
    Page<Row> page = read(reply->line);
    std::ranges::move(page.rows, std::back_inserter(rows));
    listing.page.after = page.next;
    if (page.next == 0) break;
  }
  return rows;
}

Result<std::vector<ResourceView>> Remote::Resources(Filter filter, bool brief) {
  return AllPages(op::ListResources{.filter = std::move(filter), .brief = brief}, ReadResources);
}

Result<std::vector<HistoryRow>> Remote::History(Filter filter, SystemTime since) {
  return AllPages(op::ListHistory{.filter = std::move(filter), .since = since}, ReadHistory);
}

Result<std::vector<JobView>> Remote::Jobs() { return AllPages(op::ListJobs{}, ReadJobs); }

Status Remote::Sweep(op::Sweep how) {
  if (!running()) return {};
  Result<Channel> sweeper = ConnectWhenThereIsRoom(StatePlace::OfThisProcess());
  SHMWARDEN_TRY(sweeper);
  SHMWARDEN_TRY(sweeper->Write(EncodeRequest({.body = how, .id = "1"}), Deadline()));
  Progress progress;
  while (true) {
    const Result<std::string> answer = sweeper->ReadLine(SteadyNow() + kSweepCheckPeriod);
    if (!answer.Is(ETIMEDOUT)) return answer.status();
    const Result<StatusView> status = GetStatus();
    SHMWARDEN_TRY(status);
    progress.Show(fmt::format("reclaiming: {} to go", status->reclaiming));
  }
}

}  // namespace shmwarden
