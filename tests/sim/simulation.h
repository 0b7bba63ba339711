// One run: random clients and a tracker that lags and crashes. The seed decides everything.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "tests/sim/tracker.h"
#include "tests/sim/world.h"

namespace shmwarden::sim {

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed) {}

  // These two throw Failure.
  void Step();
  // Kills every client, and checks that only what must stay is left.
  void Finish();

  uint64_t reclaimed() const { return tracker_.reclaimed(); }
  uint64_t crashes() const { return crashes_; }

 private:
  // Not a standard distribution: those differ between libraries, and a seed must replay anywhere.
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint64_t chances) { return Below(chances) == 0; }
  Lifetime AnyLifetime() { return static_cast<Lifetime>(1 + Below(3)); }
  // REQUIRES: there is one.
  ProcessKey AnyClient();
  Identity IdentityOf(const std::string& name) const;

  void TrackerStep();
  void ProcessStep(const ProcessKey& client);
  void StartProgram();
  void Join(const ProcessKey& client);
  void Create(const ProcessKey& client, const std::string& name);
  void Use(const ProcessKey& client, const std::string& name);
  void Unregister(const ProcessKey& client, const std::string& name);
  void HandOff(const ProcessKey& client, const std::string& name);

  std::mt19937_64 random_;
  World world_;
  Tracker tracker_{world_};
  uint64_t serial_ = 0;
  uint64_t crashes_ = 0;
};

}  // namespace shmwarden::sim
