// The simulated machine, and the model of what ought to happen on it.
//
// The model restates the lifetimes and shares no code with the core. It has no queue, store or
// delay: each object carries its own facts, which change at the instant that a client acts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "schema/model.h"

namespace shmwarden::sim {

struct Client {
  JobId job = 0;
  uint64_t image = 0;
  bool has_shim = true;  // Without it, a worker only holds the job file and writes lines to it.
};

struct Object {
  Identity identity;
  int32_t interrupted_maker = 0;  // The pid that died between making it and registering it.

  bool registered = false;
  bool kept = false;
  bool follows_fork = false;
  bool ends_at_exec = false;
  Lifetime lifetime = Lifetime::kCreator;
  std::optional<ProcessKey> owner;  // Empty once the owner has gone.
  JobId job = 0;
  std::set<ProcessKey> users;
};

struct World {
  bool JobLives(JobId job) const;
  std::optional<ProcessKey> MainOf(JobId job) const;
  bool ShouldGo(const Object& object) const;
  bool MayGiveUp(const Object& object, const ProcessKey& client) const;

  void Own(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  // These three return false where the tracker must refuse.
  bool Claim(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  bool Adopt(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  bool Transfer(Object& object, const ProcessKey& from, const ProcessKey& to,
                Lifetime lifetime) const;
  void Unregister(Object& object, const ProcessKey& client) const;
  void Share(const ProcessKey& client);
  void Exec(const ProcessKey& client, const Client& successor);
  void Kill(const ProcessKey& client);

  std::map<ProcessKey, Client> clients;
  std::map<std::string, Object> objects;
};

}  // namespace shmwarden::sim
