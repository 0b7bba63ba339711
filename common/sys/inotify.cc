#include "common/sys/inotify.h"

#include <unistd.h>

#include <array>

namespace shmwarden {

Inotify Inotify::Open() {
  Inotify inotify;
  inotify.fd_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  return inotify;
}

int Inotify::Watch(const std::string& directory, uint32_t mask) const {
  return inotify_add_watch(fd(), directory.c_str(), mask);
}

void Inotify::Unwatch(int watch) const {
  if (watch >= 0) inotify_rm_watch(fd(), watch);
}

void Inotify::Drain(const std::function<void(const Event&)>& handle) const {
  alignas(inotify_event) std::array<char, 4096> buffer;
  for (ssize_t got = 0; fd_ && (got = read(fd(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + got;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      handle({event->wd, event->mask, event->len > 0 ? event->name : ""});
      next += sizeof *event + event->len;
    }
    // Another event would have fitted, so there is none, and we can save the call that says so.
    if (static_cast<size_t>(got) < buffer.size() / 2) break;
  }
}

}  // namespace shmwarden
