#include "tracker/daemon/event_loop.h"

#include <uv.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace shmwarden {
namespace {

// An exception ends the process here. To unwind through libuv would run more tasks, on a core that
// may be half changed.
template <typename Handle, typename... Ignored>
void RunTask(Handle* handle, Ignored...) noexcept {
  const EventLoop::Task& task = *static_cast<EventLoop::Task*>(handle->data);
  if (task) task();
}

uint64_t Milliseconds(Duration duration) {
  return static_cast<uint64_t>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

}  // namespace

struct EventLoop::State {
  struct Work {
    Task work;
    Task done;
    std::atomic<bool> is_finished = false;
    std::thread thread;
  };
  struct Source {
    uv_any_handle handle{};
    Task task;
  };

  uv_any_handle& Add(Task task) {
    Source& source = sources.emplace_back(Source{.task = std::move(task)});
    source.handle.handle.data = &source.task;
    return source.handle;
  }

  // With `all`, it waits for those that are still running.
  void FinishWork(bool all) {
    works.remove_if([&](Work& one) {
      if (!all && !one.is_finished) return false;
      if (one.thread.joinable()) one.thread.join();
      one.done();
      return true;
    });
  }

  uv_loop_t loop{};
  std::list<Source> sources;
  uv_timer_t* wake = nullptr;
  uv_idle_t* busy = nullptr;
  uv_async_t* finished = nullptr;
  std::list<Work> works;
};

EventLoop::EventLoop(Task turn) : state_(std::make_unique<State>()) {
  if (uv_loop_init(&state_->loop) != 0) throw std::runtime_error("cannot make an event loop");
  uv_check_t* check = &state_->Add(std::move(turn)).check;
  uv_check_init(&state_->loop, check);
  uv_check_start(check, RunTask);
  state_->busy = &state_->Add({}).idle;
  uv_idle_init(&state_->loop, state_->busy);
  state_->wake = &state_->Add([this] { WakeAfter(0s); }).timer;
  uv_timer_init(&state_->loop, state_->wake);
  state_->finished = &state_->Add([this] { state_->FinishWork(false); }).async;
  uv_async_init(&state_->loop, state_->finished, RunTask);
}

EventLoop::~EventLoop() {
  for (State::Source& source : state_->sources) uv_close(&source.handle.handle, nullptr);
  while (uv_run(&state_->loop, UV_RUN_DEFAULT) != 0) {
  }
  uv_loop_close(&state_->loop);
}

void EventLoop::OnReadable(int fd, Task task) {
  if (fd < 0) return;
  uv_poll_t* poll = &state_->Add(std::move(task)).poll;
  uv_poll_init(&state_->loop, poll, fd);
  uv_poll_start(poll, UV_READABLE, RunTask<uv_poll_t, int, int>);
}

void EventLoop::OnSignal(int number, Task task) {
  uv_signal_t* signal = &state_->Add(std::move(task)).signal;
  uv_signal_init(&state_->loop, signal);
  uv_signal_start(signal, RunTask<uv_signal_t, int>, number);
}

// Timers run before the loop polls, so a timer must keep that poll from blocking.
void EventLoop::Every(Duration period, Task task) {
  uv_timer_t* timer = &state_
                           ->Add([this, task = std::move(task)] {
                             task();
                             WakeAfter(0s);
                           })
                           .timer;
  uv_timer_init(&state_->loop, timer);
  uv_timer_start(timer, RunTask, Milliseconds(period), Milliseconds(period));
}

void EventLoop::WakeAfter(Duration delay) {
  if (delay <= 0s) {
    uv_idle_start(state_->busy, RunTask);
    return;
  }
  uv_idle_stop(state_->busy);
  uv_timer_start(state_->wake, RunTask, Milliseconds(delay), 0);
}

// Not through libuv's pool, which aborts if it cannot start its threads.
void EventLoop::Offload(Task work, Task done) {
  State::Work& one = state_->works.emplace_back();
  one.work = std::move(work);
  one.done = std::move(done);
  const auto run = [&one, finished = state_->finished]() noexcept {
    one.work();
    one.is_finished = true;
    uv_async_send(finished);
  };
  try {
    one.thread = std::thread(run);
  } catch (const std::system_error&) {
    run();
  }
}

void EventLoop::SideBySide(const Task& ours, const Task& theirs) noexcept {
  std::thread other;
  try {
    other = std::thread(theirs);
  } catch (const std::system_error&) {
    theirs();
  }
  ours();
  if (other.joinable()) other.join();
}

void EventLoop::Run() {
  uv_run(&state_->loop, UV_RUN_DEFAULT);
  state_->FinishWork(true);
}
void EventLoop::Stop() { uv_stop(&state_->loop); }

}  // namespace shmwarden
