#include "tracker/machine/guarded_thread.h"

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace shmwarden {
namespace {

constexpr Duration kLongestSilence = 1500ms;

}  // namespace

GuardedThread::GuardedThread(std::function<void(Pulse&)> work) {
  const auto run = [state = state_, work = std::move(work)] {
    work(state->pulse);
    const std::lock_guard lock(state->mutex);
    state->has_ended = true;
    state->changed.notify_all();
  };
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::error_code failure;
  try {
    std::thread(run).detach();
  } catch (const std::system_error& error) {
    failure = error.code();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure) throw std::system_error(failure, "cannot start a thread; see `ulimit -u`");
}

bool GuardedThread::AwaitEnd(Duration at_most) const {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(lock, at_most, [&] { return state_->has_ended; });
}

void GuardedThread::Stop(Duration at_most) {
  state_->pulse.is_given_up_ = true;
  AwaitEnd(at_most);
}

bool GuardedThread::IsStuck() {
  const SteadyTime now = SteadyNow();
  if (now - std::exchange(asked_at_, now) > kLongestSilence / 2) watched_since_ = now;
  return now - std::max(state_->pulse.last_.load(), watched_since_) > kLongestSilence;
}

}  // namespace shmwarden
