// A thread that is given up if it gets stuck.
//
// A read of /proc waits for locks of the process that it is about, and no signal but SIGKILL ends
// that wait. Any user can make a process hold them for good, for one by mapping a file of a FUSE
// server that never answers. So such reads are made on a thread that we can do without.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/base/clock.h"

namespace shmwarden {

// The thread's way to show that it is not stuck.
class Pulse {
 public:
  // False once the thread has been given up. It should then drop what it has, and return.
  bool Beat() {
    last_ = SteadyNow();
    return !is_given_up_;
  }

 private:
  friend class GuardedThread;
  std::atomic<SteadyTime> last_ = SteadyNow();
  std::atomic<bool> is_given_up_ = false;
};

class GuardedThread {
 public:
  // `work` may outlive this object, so it must own all that it uses. It gets no signals.
  explicit GuardedThread(std::function<void(Pulse&)> work);
  ~GuardedThread() { state_->pulse.is_given_up_ = true; }
  GuardedThread(const GuardedThread&) = delete;
  GuardedThread& operator=(const GuardedThread&) = delete;

  // Says whether the work has returned.
  bool AwaitEnd(Duration at_most) const;
  // Gives it up, and waits for it to notice.
  void Stop(Duration at_most);
  // Call it often. Time in which the whole process stood still does not count.
  bool IsStuck();

 private:
  struct State {
    Pulse pulse;
    std::mutex mutex;
    std::condition_variable changed;
    bool has_ended = false;
  };
  const std::shared_ptr<State> state_ = std::make_shared<State>();
  SteadyTime asked_at_ = SteadyNow();
  SteadyTime watched_since_ = asked_at_;
};

// The result of `work`, or nothing if it hangs. It must own all that it uses.
template <typename Work, typename T = std::invoke_result_t<Work>>
std::optional<T> Guarded(Work work) {
  const auto result = std::make_shared<std::optional<T>>();
  GuardedThread thread([result, work = std::move(work)](Pulse&) { result->emplace(work()); });
  while (!thread.AwaitEnd(50ms)) {
    if (thread.IsStuck()) return std::nullopt;
  }
  return std::move(*result);
}

}  // namespace shmwarden
