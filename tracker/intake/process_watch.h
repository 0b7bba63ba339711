// Tells when processes die: through pidfds, or where there are none to be had, by polling /proc.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/base/identity.h"
#include "common/sys/fd.h"
#include "tracker/intake/poller.h"

namespace shmwarden {

class ProcessWatch {
 public:
  explicit ProcessWatch(size_t most_descriptors) : most_descriptors_(most_descriptors) {}

  // Readable when a pidfd has fired.
  int fd() const { return poller_.fd(); }
  // A process that has already ended is reported by the next Collect.
  void Add(const ProcessKey& process);
  struct Death {
    ProcessKey process;
    Fd pidfd;  // If it had one.
  };
  // Reports each death once. Processes without a pidfd are looked at only if `poll`.
  std::vector<Death> Collect(bool poll);

  bool HasUncollected() const { return !ended_.empty(); }
  // Why some processes have no pidfd, or "".
  std::string polling_reason() const { return polled_.empty() ? "" : polling_reason_; }

 private:
  size_t most_descriptors_;
  Poller poller_;
  std::map<ProcessKey, Fd> pidfds_;
  std::unordered_map<int, ProcessKey> by_fd_;
  std::set<ProcessKey> polled_;
  std::set<ProcessKey> ended_;
  std::string polling_reason_;
};

}  // namespace shmwarden
