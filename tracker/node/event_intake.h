// Reads the events and looks at their processes, on a thread of its own. A maker can be gone in
// well under a millisecond, so that thread waits for nothing else that the node does.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tracker/machine/guarded_thread.h"
#include "tracker/node/shm_watch.h"

namespace shmwarden {

class EventIntake {
 public:
  EventIntake(std::shared_ptr<const ShmWatch> watch, std::shared_ptr<JobCgroups> cgroups);

  struct Batch {
    std::vector<ShmEvent> events;
    bool has_gaps = false;   // Some were lost.
    SteadyTime whole_until;  // But for those, none that is older is still to come.
  };
  // Call it several times a second, since it also replaces a thread that is stuck.
  Batch Take();
  // It is readable when many events are waiting.
  int wake_fd() const;

 private:
  struct Shared;
  class Reader;
  void Start();

  const std::shared_ptr<Shared> shared_;
  std::optional<GuardedThread> thread_;
};

}  // namespace shmwarden
