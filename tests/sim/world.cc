#include "tests/sim/world.h"

#include <algorithm>
#include <utility>

#include "tests/sim/chance.h"

namespace shmwarden::sim {

bool World::JobLives(JobId job) const {
  for (const auto& [key, client] : clients) {
    if (client.job == job) return true;
  }
  return false;
}

bool World::ShouldGo(const Object& object) const {
  if (!object.registered || object.kept) return false;
  switch (object.lifetime) {
    case Lifetime::kJob:
      return std::ranges::none_of(object.jobs, [&](JobId job) { return JobLives(job); });
    case Lifetime::kLastUser:
      return !object.owner && object.users.empty();
    default:
      return !object.owner;
  }
}

bool World::IsNeeded(const Object& object) {
  const bool lasts_while_used = object.seen || object.lifetime == Lifetime::kLastUser;
  return object.locked_by_stranger ||
         (lasts_while_used && (object.used_by_stranger || !object.users.empty()));
}

bool World::MayGiveUp(const Object& object, const ProcessKey& client) const {
  return object.owner == client ||
         (object.lifetime == Lifetime::kJob && object.jobs.contains(clients.at(client).job));
}

void World::Own(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  object.registered = true;
  object.kept = object.follows_fork = object.ends_at_exec = object.seen = false;
  object.lifetime = lifetime;
  object.owner = client;
  object.jobs = {clients.at(client).job};
}

bool World::MayClaim(const Object& object, const ProcessKey& client) const {
  return !object.registered || object.kept || ShouldGo(object) || object.owner == client;
}

void World::Claim(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  // The stand-in is no owner, so it adds nothing by saying that the object is its job's.
  const bool stands_in =
      object.has_stand_in && !object.owner && object.jobs.contains(clients.at(client).job);
  if (stands_in && !object.kept && lifetime == Lifetime::kJob) return;
  if (object.owner != client || object.kept) return Own(object, client, lifetime);
  object.lifetime = lifetime;
  // If the tracker has meanwhile kept it, the claim starts afresh and does not renew.
  if (object.in_doubt || object.may_count_as_kept) {
    object.follows_fork = false;
    object.jobs = {clients.at(client).job};
  }
  object.seen = false;
  object.ends_at_exec &= lifetime == Lifetime::kJob;
}

void World::Adopt(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  if (object.owner && object.owner != client) object.users.insert(*object.owner);
  Own(object, client, lifetime);
}

void World::Unregister(Object& object, const ProcessKey& client) const {
  const bool is_workers_keep = clients.at(client).has_shim && object.registered &&
                               object.follows_fork && object.lifetime == Lifetime::kCreator &&
                               object.jobs.contains(clients.at(client).job) &&
                               !object.users.contains(client);
  if (is_workers_keep || MayGiveUp(object, client)) object.kept = true;
  object.users.erase(client);
}

void World::Share(const ProcessKey& client) {
  for (auto& [place, object] : objects) {
    if (object.owner == client && object.follows_fork && object.lifetime == Lifetime::kCreator) {
      object.lifetime = Lifetime::kJob;
    }
  }
}

void World::Exec(const ProcessKey& client, const Client& successor) {
  Share(client);
  const bool in_doubt = std::exchange(clients.at(client), successor).in_doubt;
  clients.at(client).in_doubt = in_doubt;
  for (auto& [place, object] : objects) {
    object.users.erase(client);
    if (object.owner == client && object.ends_at_exec) object.owner.reset();
    if (object.owner != client) continue;
    if (object.lifetime != Lifetime::kJob) object.jobs.clear();
    object.jobs.insert(successor.job);
    // A record has room for two.
    if (object.jobs.size() > 2) object.may_leak = object.in_doubt = true;
  }
}

void World::Kill(ProcessKey client) {
  Trace(client.pid, " dies");
  clients.erase(client);
  for (auto& [place, object] : objects) {
    object.users.erase(client);
    if (object.owner == client) object.owner.reset();
  }
}

void World::DoubtEverything() {
  for (auto& [key, client] : clients) client.in_doubt = true;
  for (auto& [place, object] : objects) object.may_leak = object.in_doubt = true;
}

void World::BeginTurn() {
  for (auto& [place, object] : objects)
    object.was_due_this_turn = object.was_free_this_turn = false;
  NoteWhatIsDue();
}

void World::NoteWhatIsDue() {
  for (auto& [place, object] : objects) {
    object.was_due_this_turn |= ShouldGo(object);
    object.was_free_this_turn |= !IsNeeded(object);
  }
}

}  // namespace shmwarden::sim
