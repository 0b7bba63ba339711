// libuv, cut down to what the tracker uses. Whatever wakes the loop, it then takes one turn.
#pragma once

#include <functional>
#include <memory>

#include "common/base/clock.h"

namespace shmwarden {

class EventLoop {
 public:
  using Task = std::function<void()>;

  explicit EventLoop(Task turn);
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Each `task` runs before the turn. A negative `fd` is ignored.
  void OnReadable(int fd, Task task = {});
  void OnSignal(int number, Task task);
  void Every(Duration period, Task task);
  // Replaces the last such wish. With 0, the next turn comes without waiting.
  void WakeAfter(Duration delay);
  void Offload(Task work, Task done);
  // Returns when both have run, `theirs` on another thread if one is to be had.
  static void SideBySide(const Task& ours, const Task& theirs) noexcept;

  // Returns after Stop, once all offloaded work is done.
  void Run();
  void Stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shmwarden
