// Hears of changes in directories.
#pragma once

#include <sys/inotify.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/sys/fd.h"

namespace shmwarden {

class Inotify {
 public:
  struct Event {
    int watch = -1;
    uint32_t mask = 0;
    std::string_view leaf;  // Empty if it is about the directory itself, or about lost events.
  };

  // Empty on failure, with errno set. An empty one hears nothing.
  static Inotify Open();

  explicit operator bool() const { return static_cast<bool>(fd_); }
  int fd() const { return fd_.get(); }

  // Returns the watch's number, or -1 with errno set.
  int Watch(const std::string& directory, uint32_t mask) const;
  void Unwatch(int watch) const;
  // Hands over every event that has happened so far, without waiting.
  void Drain(const std::function<void(const Event&)>& handle) const;

 private:
  Fd fd_;
};

}  // namespace shmwarden
