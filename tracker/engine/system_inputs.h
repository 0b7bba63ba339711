// The engine's clock and objects, as the real system has them.
#pragma once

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

  Use ProbeUse(const Target& target) override {
    return HasGone(target) ? Use::kUnused : OpsOf(target.kind).ProbeUse(target.name);
  }
  Use ProbeLocks(const Target& target, Duration grace) override {
    return HasGone(target) ? Use::kUnused : OpsOf(target.kind).ProbeLocks(target.name, grace);
  }

  Removal Remove(const Target& target, ParentCache& parents) override {
    const KindOps& ops = OpsOf(target.kind);
    // A journal is not validated, and release 0.1 let such a path be registered.
    if (ops.traits.named_by_path && place_.IsOrHoldsState(target.name)) {
      return {.outcome = Removal::kRefused, .why = "it is or holds shmwarden's own state"};
    }
    return ops.Remove(target, parents);
  }

 private:
  // A successor under its name is not to be probed, nor waited for.
  static bool HasGone(const Target& target) {
    return OpsOf(target.kind)
        .Identify(target.name, target.identity.scheme)
        .RulesOut(target.identity);
  }

  const StatePlace& place_;
};

}  // namespace shmwarden
