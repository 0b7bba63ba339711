// Decides when the tracker exits.
//
//   serving    It exits when it has been idle for long enough, and all its records are saved.
//   draining   After SIGTERM or SIGHUP. Schedulers signal every process at once, so the owners have
//              yet to die. It exits when those in its cgroup have gone and their objects with them,
//              or when it has long been unable to read their records.
//   stopping   After SIGINT or a request to stop. It exits at the end of the turn.
//
// It only ever moves down that list.
#pragma once

#include <cstdint>
#include <optional>

#include "tracker/engine/engine.h"
#include "tracker/engine/orphan_killer.h"
#include "tracker/intake/journals.h"

namespace shmwarden {

class LifeCycle {
 public:
  // Without `idle` it stays for ever.
  LifeCycle(std::optional<Duration> idle, const Engine& engine, const Journals& journals,
            const OrphanKiller& orphans)
      : idle_(idle), engine_(engine), journals_(journals), orphans_(orphans) {}

  void ExitWhenIdle() {
    if (idle_) idle_ = 0s;
  }
  void Drain() { state_ = std::max(state_, State::kDraining); }
  void Stop() { state_ = State::kStopping; }
  bool stopping() const { return state_ == State::kStopping; }

  bool HasNothingToWatch() const;
  // After each turn.
  bool ShouldExit(bool has_connections);

 private:
  enum class State : uint8_t { kServing, kDraining, kStopping };

  bool IsDrained() const;

  std::optional<Duration> idle_;
  const Engine& engine_;
  const Journals& journals_;
  const OrphanKiller& orphans_;
  State state_ = State::kServing;
  SteadyTime busy_at_ = SteadyNow();
  SteadyTime read_at_ = SteadyNow();
};

}  // namespace shmwarden
