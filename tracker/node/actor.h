// The process behind an event, as /proc showed it a moment later.
//
// The pid may be another process's by then. That one has started after the object's birth, which is
// checked before anything is removed. A pidfd with each event would cost more than the event.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "tracker/node/job_cgroups.h"
#include "tracker/node/messages.h"

namespace shmwarden {

// By then a process may be in another cgroup than it was at its event.
inline constexpr Duration kLateAfter = 1s;

// Why the node will not reclaim an object. The numbers are stored.
enum class Spared : uint8_t {
  kNo,
  kOutsideJobs,
  kGoneTooSoon,
  kSeenLate,
  kOwnStateDirectory,
  kEmptyBetweenSteps,
  kReplacedAnother,
  kMovedByAnother,
  kHoldsOthersFiles,
  kChangedUnseen,
  kTooManyJobs,
  kKept,
  kHoldsOlderData,
  kWrittenByAnother,
};
std::string_view Explain(Spared spared);

struct Actor {
  MakerFacts facts;
  std::shared_ptr<JobCgroup> job;        // Never null unless `spared` says why.
  Spared spared = Spared::kOutsideJobs;  // What it makes.
  bool is_restored = false;  // It is from an earlier node, which may have missed a `keep`.

  bool operator==(const Actor&) const = default;
};

// For one thread. Events of one process share one Actor for as long as nothing about it changes.
class ActorReader {
 public:
  explicit ActorReader(std::shared_ptr<JobCgroups> cgroups) : cgroups_(std::move(cgroups)) {}

  struct Occasion {
    SteadyTime read_at;          // When the event was read. A look since then is not made again.
    bool is_late = false;        // The event may have waited so long that the process has moved.
    bool makes_no_name = false;  // Then an older look will do.
  };
  // Null if nothing is left of it. It can hang, as guarded_thread.h explains.
  std::shared_ptr<const Actor> Read(int32_t pid, const Occasion& occasion);
  bool Knows(int32_t pid) const { return known_.contains(pid); }

 private:
  struct Known {
    std::shared_ptr<const Actor> actor;
    SteadyTime read_at;
  };
  std::shared_ptr<const Actor> Look(int32_t pid, bool is_late);

  const std::shared_ptr<JobCgroups> cgroups_;
  std::unordered_map<int32_t, Known> known_;
  SteadyTime pruned_at_;
};

}  // namespace shmwarden
