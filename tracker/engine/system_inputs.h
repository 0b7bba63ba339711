// The engine's clock and objects, as the real system has them.
#pragma once

#include <cstdint>
#include <vector>

#include "tracker/engine/inputs.h"

namespace shmwarden {

class SystemClock final : public Clock {
 public:
  SteadyTime Steady() override { return SteadyNow(); }
  SystemTime System() override { return SystemNow(); }
};

class SystemObjects final : public Objects {
 public:
  explicit SystemObjects(const StatePlace& place) : place_(place) {}

  Use ProbeUse(const Target& target) override;
  Use ProbeLocks(const Target& target, Duration grace) override;
  Removal Remove(const Target& target, ParentCache& parents) override;
  bool MayBeASuccessor(const Target& target) override;
  bool HoldsOnlyItsRuns(const Target& target) override;
  bool HasTensorManager(const ProcessKey& maker, SystemTime made) override;

 private:
  bool MayBeOnALaterMount(const Target& target) const;

  const StatePlace& place_;
  const SystemTime started_ = SystemNow();
  // A job can leave thousands of tensors, so one search of /proc serves for a while.
  std::vector<uint64_t> starts_of_managers_;
  SteadyTime searched_at_;
};

}  // namespace shmwarden
