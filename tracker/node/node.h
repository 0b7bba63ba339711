// `shmwarden node`: learns who makes each object in /dev/shm, and has those of ended jobs removed.
//
// It is a process beside root's tracker. That one can then be stopped or replaced without a gap in
// the events, and no user's flood of files delays it. Each turn of the loop takes in the events,
// answers questions and reads from the tasks. A tick looks at the cgroups and saves the table.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tracker/node/event_intake.h"
#include "tracker/node/node_reclaimer.h"
#include "tracker/node/node_server.h"

namespace shmwarden {

struct NodeOptions {
  std::vector<std::string> reclaim;  // Globs for names in /dev/shm.
  std::vector<std::string> cgroups;
};

class Node {
 public:
  // From its return on, no event is missed.
  static Result<std::unique_ptr<Node>> Open(const NodeOptions& options);
  // Returns when `stop` is readable.
  Status Run(const Fd& stop, const std::function<void()>& at_each_tick);

 private:
  Node(const NodeOptions& options, ShmWatch watch);

  Status EnterDirectory();
  void Load();
  void TakeEvents();
  Status Tick();
  void Save();
  std::string Answer(uint32_t uid, const NodeQuestion& question);
  bool IsThere(const std::string& name, const Identity& identity) const;
  SystemTime WholeUntil() const;

  const std::shared_ptr<const ShmWatch> watch_;
  const std::shared_ptr<JobCgroups> cgroups_;
  ObjectTable table_;
  NodeReclaimer reclaimer_;
  NodeServer server_;
  std::optional<OwnedDir> directory_;
  Fd lock_;
  std::optional<EventIntake> intake_;
  SteadyTime whole_until_ = SteadyNow();  // The table has all events up to then.
  bool has_gaps_ = false;
  SteadyTime next_rescan_;
  uint64_t rescans_ = 0;
  SteadyTime next_save_;
  uint64_t saved_version_ = 0;
  bool has_warned_of_saving_ = false;
};

}  // namespace shmwarden
