#include "libclient/link/launcher.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/installation.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"
#include "libclient/link/spawn.h"

namespace shmwarden {
namespace {

constexpr Duration kPause = 1ms;
constexpr int kReportPatienceMs = 50;
constexpr Duration kLookAtTicksAfter = 20ms;
// A tick is due each second.
constexpr Duration kLongestBetweenTicks = 1750ms;

// Returns the pipe on which the tracker reports a failure to start.
Result<Fd> Launch(const StatePlace& place) {
  const Result<std::string> program = FindProgram();
  SHMWARDEN_TRY(program);
  std::vector<std::string> words{"shmwarden", "serve", "--detached", place.usual_path()};
  if (settings::kIdle.IsSet()) words.insert(words.end(), {"--idle", settings::kIdle.Get()});

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot start the tracker: pipe");
  Fd report(ends[0]);
  const Fd their_end(ends[1]);
  const int failure = SpawnDetached(*program, std::move(words), their_end.get());
  if (failure != 0) return SystemError("cannot start " + Quoted(*program), failure);
  return report;
}

bool HasStoppedTicking(const StatePlace& place) {
  const Result<OwnedDir> scope = place.OpenScope();
  const auto lock = scope.ok() ? scope->Stat(state_file::kTrackerLock) : std::nullopt;
  return lock && SystemNow() - ToSystemTime(lock->stx_atime) > kLongestBetweenTicks;
}

Result<Reply> AskWhileItTicks(Channel& channel, const StatePlace& place, const Request& request,
                              SteadyTime deadline) {
  const auto soon = [&] { return std::min(deadline, SteadyNow() + kLookAtTicksAfter); };
  Result<Reply> reply = channel.Ask(request, soon());
  while (reply.Is(ETIMEDOUT) && SteadyNow() < deadline && !HasStoppedTicking(place))
    reply = channel.AwaitReply(soon());
  return reply;
}

// A tracker has the seccomp filters of its starter, and without these two calls it cannot check the
// identities that we record. We must lack neither if it has it, or two clients would take turns.
bool IsInATighterSandbox(const Reply& hello) {
  if (!hello.no_statx && !hello.no_handles) return false;
  const bool no_statx = !HasStatx();
  const bool no_handles = !HasFileHandles();
  if ((no_statx && !hello.no_statx) || (no_handles && !hello.no_handles)) return false;
  return no_statx != hello.no_statx || no_handles != hello.no_handles;
}

bool MayBeWorse(const Reply& hello) {
  return IsOlderVersion(hello.version, kVersion) || hello.out_of_reach ||
         IsInATighterSandbox(hello);
}

enum class Replace : uint8_t { kNo, kIfIdle, kAtAnyRate };

Replace WhetherToReplace(const Reply& hello, int32_t pid) {
  if (IsOlderVersion(hello.version, kVersion)) return Replace::kAtAnyRate;
  // This can be read only from within that user namespace or above it. A tracker that is started
  // further down could not see the files of the others.
  const std::optional<std::string> theirs = ReadLink(ProcDirectory(pid) + "/ns/user");
  if (theirs && hello.version == kVersion && IsInATighterSandbox(hello) &&
      !ChildrenGetOtherNamespaces() && FindProgram().ok()) {
    return Replace::kAtAnyRate;
  }
  if (!hello.out_of_reach) return Replace::kNo;
  const bool is_confined_below_us = theirs && theirs != ReadLink("/proc/self/ns/user");
  return is_confined_below_us ? Replace::kAtAnyRate : Replace::kIfIdle;
}

// Stops the tracker if one of ours would do better. Says whether another may answer now.
bool MakeWay(const StatePlace& place, SteadyTime deadline) {
  Result<Channel> channel = Channel::Connect(place);
  if (!channel.ok()) return true;
  // Another client may have replaced it since we last asked.
  const Result<Reply> hello = channel->Ask({op::Hello{}}, deadline);
  if (!hello.ok() || !MayBeWorse(*hello)) return true;
  const Replace replace = WhetherToReplace(*hello, channel->pid());
  if (replace == Replace::kNo) return false;
  const bool only_if_idle = replace == Replace::kIfIdle;
  const Result<Reply> reply = channel->Ask({op::Stop{only_if_idle}}, deadline);
  if (only_if_idle && reply.ok() && !reply->gone) return false;
  (void)channel->ReadLine(deadline);  // Fails when it has gone.
  return true;
}

// Another thread's fork can keep the pipe open, so its end is not the only sign of success.
Status StartTracker(const StatePlace& place, SteadyTime deadline) {
  const Result<Fd> report = Launch(place);
  SHMWARDEN_TRY(report);
  pollfd wanted{report->get(), POLLIN, 0};
  while (poll(&wanted, 1, std::min(kReportPatienceMs, MillisecondsUntil(deadline))) != 1) {
    if (SteadyNow() >= deadline || Channel::Connect(place).ok()) return {};
  }
  std::array<char, 1024> text;
  const ssize_t length = read(report->get(), text.data(), text.size());
  if (length <= 0) return {};
  std::string_view why(text.data(), static_cast<size_t>(length));
  if (why.starts_with("shmwarden: ")) why.remove_prefix(why.find(' ') + 1);
  return Error{SystemCode(EIO),
               Concat("the tracker cannot start: ", why.substr(0, why.find('\n')))};
}

}  // namespace

// A failure to start leaves a Python program to the stock tracker for good, so it counts only when
// it comes a second time with nobody deleting the state.
Result<Channel> ReachTracker(const StatePlace& place, SteadyTime deadline) {
  bool has_failed = false;
  for (Duration pause = kPause;; pause = std::min(2 * pause, 32 * kPause)) {
    Result<Channel> channel = Channel::Connect(place);
    if (channel.ok() || channel.error().code != kUnavailable) return channel;
    if (SteadyNow() >= deadline) return Error{kTimedOut, "the tracker has not started in time"};
    // It would misread our pids, and as pid 1 its end would leave the program unable to fork.
    if (ChildrenGetOtherNamespaces()) {
      return Error{kTimedOut,
                   "no tracker runs, and a process that has called unshare cannot start one; run "
                   "`shmwarden sweep` before the unshare, or use `unshare --fork`"};
    }

    const Result<StateDir> dir = place.Enter();
    SHMWARDEN_TRY(dir);
    const Fd lock = dir->scope.OpenFile(state_file::kStartLock, O_RDWR | O_CREAT);
    if (!lock && errno != ENOENT) return SystemError("cannot open the tracker's start lock");
    if (LockFile(lock.get(), LockMode::kExclusive) == LockOutcome::kTaken) {
      channel = Channel::Connect(place);
      const Status started = channel.ok() ? Status() : StartTracker(place, deadline);
      UnlockFile(lock.get());
      if (!started.ok() && place.LeadsTo(*dir) && std::exchange(has_failed, true))
        return started.error();
      if (!channel.ok()) channel = Channel::Connect(place);
      if (channel.ok()) return channel;
    }
    Nap(pause);
  }
}

Result<Reply> AskTracker(const StatePlace& place, const Request& request, SteadyTime deadline,
                         Patience patience, int enclosed) {
  while (true) {
    Result<Channel> channel = ReachTracker(place, deadline);
    SHMWARDEN_TRY(channel);
    channel->Enclose(enclosed);
    Result<Reply> reply = patience == Patience::kWhileItTicks
                              ? AskWhileItTicks(*channel, place, request, deadline)
                              : channel->Ask(request, deadline);
    if (reply.ok() || reply.error().code != kUnavailable) return reply;
    if (SteadyNow() >= deadline) return Error{kTimedOut, reply.error().message};
    Nap(kPause);
  }
}

Status GreetTracker(StatePlace& place, SteadyTime deadline, Greeting how) {
  const auto hello = [&] { return AskTracker(place, {op::Hello{}}, deadline, how.patience); };
  Result<Reply> reply = hello();
  SHMWARDEN_TRY(reply);
  if (MayBeWorse(*reply) && MakeWay(place, deadline)) reply = hello();
  if (!reply.ok() || !reply->out_of_reach || how.may_move == MayMove::kNo || place.IsPrivate())
    return reply.status();
  place = place.Private();
  if (const Result<StateDir> dir = place.Enter(); dir.ok())
    dir->scope.OpenFile(state_file::kChosen, O_WRONLY | O_CREAT);
  return hello().status();
}

}  // namespace shmwarden
