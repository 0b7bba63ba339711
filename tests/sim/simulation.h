// One run: random programs beside the real engine, core and store, in a tracker that lags and is
// killed at any point of its turn. The seed decides everything.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "tests/sim/programs.h"

namespace shmwarden::sim {

class Simulation {
 public:
  explicit Simulation(uint64_t seed);

  // These two throw Failure, or CheckFailure for one of the tracker's own checks.
  void Step();
  // Kills every client, and checks that only what must stay is left.
  void Finish();

  const std::map<Kind, uint64_t>& reclaimed() const { return objects_.removed(); }
  uint64_t crashes() const { return crashes_; }
  uint64_t failed_commits() const { return storage_.failures(); }

 private:
  // Thrown through the engine.
  struct Killed {};

  void TrackerStep();
  void Turn();
  // What happens while the tracker is inside a turn.
  void Interrupt();
  void Restart();
  void InjectFault();
  void FinishOffloadedWork();
  // Lets the tracker finish its work undisturbed.
  void Settle();
  // Checks that nothing has leaked, and that each record is as the model has it.
  void Audit();
  void Compare(Place place, const Object& object);

  Chance chance_;
  World world_;
  const Meanwhile meanwhile_ = [this] { Interrupt(); };
  FakeClock clock_;
  FakeHost host_{world_};
  FakeEndings endings_{world_, chance_, meanwhile_};
  FakeRecords records_{world_, clock_, chance_, meanwhile_};
  FakeStorage storage_{meanwhile_};
  FakeObjects objects_{world_, clock_, chance_, meanwhile_};
  FakeClients socket_{world_, chance_, meanwhile_};
  Programs programs_{world_, chance_, records_, socket_};
  std::optional<Engine> engine_;
  std::vector<std::function<void()>> offloaded_;
  bool undisturbed_ = false;
  uint64_t crashes_ = 0;
};

}  // namespace shmwarden::sim
