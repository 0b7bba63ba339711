// The simulated machine, and the model of what ought to happen on it.
//
// The model restates the lifetimes and shares no code with the core. It has no queue, store or
// delay: each object carries its own facts, which change at the instant that a client acts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "schema/model.h"
#include "tests/sim/places.h"

namespace shmwarden::sim {

struct Client {
  JobId job = 0;
  uint64_t image = 0;
  bool has_shim = true;   // Without it, a worker only holds the job file and writes lines to it.
  bool in_doubt = false;  // The tracker may doubt its next create, if it dies inside that.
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
  std::set<JobId> jobs;             // Its owner's, and those that its owner has left.
  std::set<ProcessKey> users;
  bool seen = false;
  // By a process that the tracker never hears of.
  bool used_by_stranger = false;
  bool locked_by_stranger = false;

  // A worker without the shim made it, and the tracker lists its job's main process as the owner.
  bool has_stand_in = false;
  // The tracker has a reason to doubt, so it may spare the object. It must still not remove it
  // early.
  bool may_leak = false;
  // A record was lost, so the tracker may have kept it, or may know nothing of it.
  bool in_doubt = false;
  // A line carries no time, so the tracker may have taken a predecessor's unregister to mean it.
  bool may_count_as_kept = false;
  // The tracker acts on what it has read in this turn. It cannot know of what has happened since.
  bool was_due_this_turn = false;
  bool was_free_this_turn = false;
};

struct World {
  bool JobLives(JobId job) const;
  bool ShouldGo(const Object& object) const;
  // Whether it must stay for now, even if its lifetime has ended.
  static bool IsNeeded(const Object& object);
  bool MayGiveUp(const Object& object, const ProcessKey& client) const;
  bool MayClaim(const Object& object, const ProcessKey& client) const;

  void Own(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  void Claim(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  void Adopt(Object& object, const ProcessKey& client, Lifetime lifetime) const;
  void Unregister(Object& object, const ProcessKey& client) const;
  void Share(const ProcessKey& client);
  void Exec(const ProcessKey& client, const Client& successor);
  void Kill(ProcessKey client);
  void DoubtEverything();

  void BeginTurn();
  void NoteWhatIsDue();

  std::map<ProcessKey, Client> clients;
  std::map<Place, Object> objects;
  std::set<JobId> jobs_without_files;
};

}  // namespace shmwarden::sim
