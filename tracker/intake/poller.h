// A set of descriptors that can be asked, at any moment, which of them are ready. The event loop
// watches the set as one descriptor; the tracker's ordering rules need the direct question.
#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>
#include <vector>

#include "common/sys/fd.h"

namespace shmwarden {

class Poller {
 public:
  Poller() : fd_(epoll_create1(EPOLL_CLOEXEC)) {}

  int fd() const { return fd_.get(); }

  bool Add(int fd, uint32_t events) {
    if (!Control(EPOLL_CTL_ADD, fd, events)) return false;
    if (++size_ > ready_.size()) ready_.resize(2 * size_);
    return true;
  }
  void Change(int fd, uint32_t events) { Control(EPOLL_CTL_MOD, fd, events); }
  void Remove(int fd) { size_ -= Control(EPOLL_CTL_DEL, fd, 0) ? 1 : 0; }

  // All that are ready. Valid until the next call of Ready or Add.
  std::span<const epoll_event> Ready() {
    if (size_ == 0) return {};
    const int count = epoll_wait(fd(), ready_.data(), static_cast<int>(ready_.size()), 0);
    return {ready_.data(), count > 0 ? static_cast<size_t>(count) : 0};
  }

 private:
  bool Control(int operation, int fd, uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = fd}};
    return epoll_ctl(fd_.get(), operation, fd, &event) == 0;
  }

  Fd fd_;
  size_t size_ = 0;
  std::vector<epoll_event> ready_;
};

}  // namespace shmwarden
