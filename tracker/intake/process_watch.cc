#include "tracker/intake/process_watch.h"

#include "common/sys/process.h"

namespace shmwarden {

void ProcessWatch::Add(const ProcessKey& process) {
  if (pidfds_.contains(process) || polled_.contains(process) || ended_.contains(process)) return;
  Result<Fd> pidfd = OpenProcess(process);
  if (pidfd.Is(ESRCH)) {
    ended_.insert(process);
  } else if (pidfd.ok() && pidfds_.size() < most_descriptors_ &&
             poller_.Add(pidfd->get(), EPOLLIN)) {
    by_fd_[pidfd->get()] = process;
    pidfds_[process] = std::move(*pidfd);
  } else {
    polled_.insert(process);
    polling_reason_ = pidfd.ok() ? "the descriptor limit is too low" : pidfd.error().message;
  }
}

std::vector<ProcessKey> ProcessWatch::Collect(bool poll) {
  std::vector<ProcessKey> dead(ended_.begin(), ended_.end());
  ended_.clear();
  for (const epoll_event& event : poller_.Ready()) {
    const int fd = event.data.fd;
    dead.push_back(by_fd_.extract(fd).mapped());
    poller_.Remove(fd);
    pidfds_.erase(dead.back());
  }
  if (!poll) return dead;
  std::erase_if(polled_, [&](const ProcessKey& process) {
    if (!HasEnded(process)) return false;
    dead.push_back(process);
    return true;
  });
  return dead;
}

}  // namespace shmwarden
