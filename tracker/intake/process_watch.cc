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

std::vector<ProcessWatch::Death> ProcessWatch::Collect(bool poll) {
  std::vector<Death> dead;
  for (const ProcessKey& process : std::exchange(ended_, {})) dead.push_back({process});
  for (const epoll_event& event : poller_.Ready()) {
    const ProcessKey process = by_fd_.extract(event.data.fd).mapped();
    poller_.Remove(event.data.fd);
    dead.push_back({process, std::move(pidfds_.extract(process).mapped())});
  }
  if (!poll) return dead;
  std::erase_if(polled_, [&](const ProcessKey& process) {
    if (!HasEnded(process)) return false;
    dead.push_back({process});
    return true;
  });
  return dead;
}

}  // namespace shmwarden
