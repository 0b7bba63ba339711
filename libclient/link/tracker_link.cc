#include "libclient/link/tracker_link.h"

#include "common/sys/scope_marks.h"
#include "libclient/link/launcher.h"

namespace shmwarden {
namespace {

constexpr Duration kPatience = 1500ms;
constexpr Duration kPatienceWhileStalled = 20ms;

}  // namespace

const StatePlace& TrackerLink::place() const {
  SHMWARDEN_CHECK(has_place());
  return *place_;
}

template <typename Wait>
auto TrackerLink::WithDeadline(Wait wait) -> decltype(wait(SteadyTime())) {
  const SteadyTime now = SteadyNow();
  if (stalled() && now - *stalled_at_ < 1s) {
    return Error{kTimedOut, "the tracker has not answered since it last timed out"};
  }
  auto result = wait(now + (stalled() ? kPatienceWhileStalled : kPatience));
  if (!result.ok() && IsUnanswered(result.error())) {
    stalled_at_ = SteadyNow();
  } else {
    stalled_at_.reset();
    spent_while_stalled_ = 0;
  }
  return result;
}

Status TrackerLink::Greet(MayMove may_move) {
  SHMWARDEN_CHECK(has_place());
  return WithDeadline([&](SteadyTime deadline) {
    return GreetTracker(*place_, deadline, {may_move, Patience::kWhileItTicks});
  });
}

Result<Reply> TrackerLink::Ask(const Request& request) {
  return WithDeadline([&](SteadyTime deadline) { return AskTracker(place(), request, deadline); });
}

void TrackerLink::CheckUp() {
  if (stalled() || !Channel::Connect(place()).ok()) (void)Greet(MayMove::kNo);
}

void TrackerLink::Wake() {
  if (stalled()) return;
  (void)WithDeadline([&](SteadyTime deadline) { return ReachTracker(place(), deadline).status(); });
}

Status TrackerLink::Post(const Request& request, bool matters, int enclosed) const {
  const Result<OwnedDir> scope = place().OpenScope();
  SHMWARDEN_TRY(scope);
  Result<Channel> channel = Channel::Connect(*scope);
  SHMWARDEN_TRY(channel);
  channel->Enclose(enclosed);
  SHMWARDEN_TRY(channel->Write(EncodeRequest(request), SteadyNow()));
  if (matters && !SetMark(*scope, ScopeMark::kQueued)) return SystemError("cannot mark the scope");
  // A successor that started before the mark was there has not seen it.
  return matters && channel->HasHungUp() ? Error{kUnavailable, "the tracker has gone"} : Status();
}

void TrackerLink::HandOver(const Fd& fd) {
  if (stalled()) return (void)Post({op::Hello{}}, false, fd.get());
  (void)WithDeadline([&](SteadyTime deadline) {
    return AskTracker(place(), {op::Hello{}}, deadline, Patience::kWhileItTicks, fd.get());
  });
}

bool TrackerLink::SpendWhileStalled(int most) {
  if (spent_while_stalled_ >= most) return false;
  ++spent_while_stalled_;
  return true;
}

}  // namespace shmwarden
