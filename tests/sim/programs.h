// The simulated programs. Each step changes the model, and says to the tracker what a real client
// would.
#pragma once

#include <cstdint>

#include "tests/sim/channels.h"

namespace shmwarden::sim {

class Programs {
 public:
  Programs(World& world, Chance& chance, FakeRecords& records, FakeClients& socket)
      : world_(world), chance_(chance), records_(records), socket_(socket) {}

  void Step();

 private:
  Lifetime AnyLifetime() { return static_cast<Lifetime>(1 + chance_.Below(3)); }
  const ObjectName& AnySpelling(Place place) { return chance_.AnyOf(SpellingsOf(place)); }

  void Start();
  void Join(const ProcessKey& client);
  void EndOrFork(const ProcessKey& client);
  void Create(const ProcessKey& client, Place place);
  void Use(const ProcessKey& client, Place place);
  void ActAsStranger(Place place);
  // Now and then the journal has no room for it.
  void JournalOrDrop(const ProcessKey& client, const Change& change);
  void Unregister(const ProcessKey& client, Place place);
  void KeepAndDie(const ProcessKey& client, Place place);
  void HandOff(const ProcessKey& client, Place place);

  World& world_;
  Chance& chance_;
  FakeRecords& records_;
  FakeClients& socket_;
  uint64_t serial_ = 0;
};

}  // namespace shmwarden::sim
