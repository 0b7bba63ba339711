// Looks at every other process, in the background, and gets past those that make a look hang.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "common/sys/process_list.h"
#include "tracker/machine/guarded_thread.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {

template <typename Finding>
class ProcessSearch {
 public:
  // It must own all that it uses.
  using Look = std::function<std::optional<Finding>(const Listed&, Pulse&)>;
  struct Outcome {
    std::vector<Finding> findings;
    // The looks at these hung. The rest of their users' processes were then passed over.
    std::vector<int32_t> stuck;
  };

  explicit ProcessSearch(Look look) {
    shared_->look = std::move(look);
    Start();
  }

  // Meanwhile it calls `progress` with how many it has looked at, and of how many.
  Outcome Finish(const std::function<void(size_t, size_t)>& progress = {}) {
    while (!thread_->AwaitEnd(50ms)) {
      const std::lock_guard lock(shared_->mutex);
      if (progress) progress(shared_->next, shared_->processes.size());
      if (!thread_->IsStuck() || shared_->next == 0) continue;
      const Listed& stuck = shared_->processes[shared_->next - 1];
      shared_->outcome.stuck.push_back(stuck.pid);
      shared_->passed_over.insert(UserOfProcess(stuck.directory));
      // One user can have many uids.
      if (shared_->outcome.stuck.size() == kMostStuck) shared_->next = shared_->processes.size();
      Start();
    }
    return std::move(shared_->outcome);
  }

 private:
  static constexpr size_t kMostStuck = 5;

  struct Shared {
    Look look;
    const std::vector<Listed> processes = OtherProcesses();
    std::mutex mutex;  // For all below.
    size_t next = 0;
    std::set<std::optional<uint32_t>> passed_over;
    Outcome outcome;
  };

  void Start() {
    thread_.emplace([shared = shared_](Pulse& pulse) {
      std::unique_lock lock(shared->mutex);
      while (pulse.Beat() && shared->next < shared->processes.size()) {
        const Listed& process = shared->processes[shared->next++];
        if (!shared->passed_over.empty() &&
            shared->passed_over.contains(UserOfProcess(process.directory)))
          continue;
        lock.unlock();
        std::optional<Finding> finding = shared->look(process, pulse);
        lock.lock();
        if (finding && pulse.Beat()) shared->outcome.findings.push_back(std::move(*finding));
      }
    });
  }

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::optional<GuardedThread> thread_;
};

}  // namespace shmwarden
