#include "tracker/node/event_intake.h"

#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <set>

#include "common/base/log.h"
#include "common/base/text.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {
namespace {

constexpr int kIdleLookMs = 100;
// To wake us costs a program more than its event does, so a stream is read in portions.
constexpr Duration kPauseInAStream = 2ms;
// A script's command makes a few events, and the next command would come and go within a pause.
constexpr size_t kEventsThatMakeAStream = 32;
constexpr size_t kEventsWorthAWake = 1024;
constexpr size_t kMostWaitingEvents = 100'000;
constexpr size_t kMostStuckReaders = 16;

}  // namespace

struct EventIntake::Shared {
  const std::shared_ptr<const ShmWatch> watch;
  const std::shared_ptr<JobCgroups> cgroups;
  const Fd wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<int32_t> looking_at = 0;

  std::mutex mutex;  // For all below.
  Batch waiting{.whole_until = SteadyNow()};
  // The processes that readers hang on, with their users, whose other processes are not looked at.
  std::map<int32_t, std::optional<uint32_t>> stuck;
};

class EventIntake::Reader {
 public:
  Reader(std::shared_ptr<Shared> shared, Pulse& pulse)
      : shared_(std::move(shared)), pulse_(pulse), actors_(shared_->cgroups) {}

  void Run() {
    while (pulse_.Beat() && ReadPortion()) {
    }
  }

 private:
  // False if this thread has been given up.
  bool ReadPortion() {
    const SteadyTime read_at = SteadyNow();
    events_.clear();
    const ShmWatch::Queue queue = shared_->watch->Read(events_);
    const auto is_familiar = [&](const ShmEvent& event) {
      return event.pid == 0 || actors_.Knows(event.pid);
    };
    const bool goes_on = !events_.empty() && read_at - last_event_at_ < 2 * kPauseInAStream &&
                         std::ranges::all_of(events_, is_familiar);
    events_in_a_row_ = goes_on ? events_in_a_row_ + events_.size() : 0;
    const bool is_stream = events_in_a_row_ >= kEventsThatMakeAStream;
    if (!events_.empty()) last_event_at_ = read_at;
    if (!AddActors(read_at)) return false;
    HandOver(queue, read_at);
    const bool pauses = is_stream || queue != ShmWatch::Queue::kDrained;
    SetUrgent(!pauses);
    if (queue == ShmWatch::Queue::kHasMore) return true;
    pollfd wanted{shared_->watch->fd(), POLLIN, 0};
    pauses ? Nap(kPauseInAStream) : (void)poll(&wanted, 1, kIdleLookMs);
    return true;
  }

  // An urgent thread runs at once, also on a busy machine, and so meets a maker before it exits.
  // But it takes the core that it last had from whoever is there, which in a stream is the maker.
  void SetUrgent(bool is_urgent) {
    const sched_param priority{is_urgent ? 1 : 0};
    if (std::exchange(is_urgent_, is_urgent) != is_urgent)
      sched_setscheduler(0, (is_urgent ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK,
                         &priority);
  }

  bool AddActors(SteadyTime read_at) {
    for (ShmEvent& event : events_) {
      const bool makes_no_name = !event.is_made && !event.is_renamed;
      const SteadyTime now = SteadyNow();
      if (event.pid == 0 || !MayLookAt(event.pid)) continue;
      shared_->looking_at = event.pid;
      event.by = actors_.Read(event.pid, {read_at, now - drained_at_ > kLateAfter, makes_no_name});
      if (pulse_.Beat()) continue;
      const std::lock_guard lock(shared_->mutex);
      shared_->stuck.erase(event.pid);
      return false;
    }
    shared_->looking_at = 0;
    return true;
  }

  bool MayLookAt(int32_t pid) const {
    if (stuck_.empty()) return true;
    const std::optional<uint32_t> uid = UserOfProcess(Concat("/proc/", pid));
    return stuck_.size() < kMostStuckReaders && std::ranges::none_of(stuck_, [&](const auto& one) {
             return one.first == pid || one.second == uid;
           });
  }

  void HandOver(ShmWatch::Queue queue, SteadyTime read_at) {
    const std::lock_guard lock(shared_->mutex);
    Batch& waiting = shared_->waiting;
    const bool has_room = waiting.events.size() < kMostWaitingEvents;
    if (has_room) std::ranges::move(events_, std::back_inserter(waiting.events));
    waiting.has_gaps |= queue == ShmWatch::Queue::kOverflowed || (!has_room && !events_.empty());
    if (queue == ShmWatch::Queue::kDrained) waiting.whole_until = drained_at_ = read_at;
    if (waiting.events.size() >= kEventsWorthAWake) eventfd_write(shared_->wake.get(), 1);
    stuck_ = shared_->stuck;
  }

  const std::shared_ptr<Shared> shared_;
  Pulse& pulse_;
  ActorReader actors_;
  std::vector<ShmEvent> events_;
  bool is_urgent_ = false;
  SteadyTime last_event_at_;
  size_t events_in_a_row_ = 0;
  SteadyTime drained_at_ = Copy(shared_->waiting.whole_until);
  std::map<int32_t, std::optional<uint32_t>> stuck_ = Copy(shared_->stuck);

  template <typename T>
  T Copy(const T& guarded) {
    const std::lock_guard lock(shared_->mutex);
    return guarded;
  }
};

EventIntake::EventIntake(std::shared_ptr<const ShmWatch> watch, std::shared_ptr<JobCgroups> cgroups)
    : shared_(new Shared{std::move(watch), std::move(cgroups)}) {
  Start();
}

void EventIntake::Start() {
  thread_.emplace([shared = shared_](Pulse& pulse) { Reader(shared, pulse).Run(); });
}

int EventIntake::wake_fd() const { return shared_->wake.get(); }

EventIntake::Batch EventIntake::Take() {
  const std::lock_guard lock(shared_->mutex);
  if (const int32_t pid = shared_->looking_at; thread_->IsStuck() && pid != 0) {
    LogWarning(fmt::format(
        "/proc does not answer about process {}, so its user's makers are unknown until it does",
        pid));
    shared_->stuck[pid] = UserOfProcess(Concat("/proc/", pid));
    shared_->looking_at = 0;
    shared_->waiting.has_gaps = true;
    Start();
  }
  eventfd_t ignored = 0;
  eventfd_read(wake_fd(), &ignored);
  return std::exchange(shared_->waiting, {.whole_until = shared_->waiting.whole_until});
}

}  // namespace shmwarden
