#include "tests/sim/world.h"

namespace shmwarden::sim {

bool World::JobLives(JobId job) const {
  for (const auto& [key, client] : clients) {
    if (client.job == job) return true;
  }
  return false;
}

std::optional<ProcessKey> World::MainOf(JobId job) const {
  for (const auto& [key, client] : clients) {
    if (client.job == job && key.pid == MainPid(job)) return key;
  }
  return std::nullopt;
}

bool World::ShouldGo(const Object& object) const {
  if (!object.registered || object.kept) return false;
  switch (object.lifetime) {
    case Lifetime::kJob:
      return !JobLives(object.job);
    case Lifetime::kLastUser:
      return !object.owner && object.users.empty();
    default:
      return !object.owner;
  }
}

bool World::MayGiveUp(const Object& object, const ProcessKey& client) const {
  return object.owner == client ||
         (object.lifetime == Lifetime::kJob && object.job == clients.at(client).job);
}

void World::Own(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  object.registered = true;
  object.kept = object.follows_fork = object.ends_at_exec = false;
  object.lifetime = lifetime;
  object.owner = client;
  object.job = clients.at(client).job;
}

bool World::Claim(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  if (!object.registered || object.kept || ShouldGo(object)) {
    Own(object, client, lifetime);
    return true;
  }
  if (object.owner == client) object.lifetime = lifetime;
  return object.owner == client;
}

bool World::Adopt(Object& object, const ProcessKey& client, Lifetime lifetime) const {
  if (object.owner && object.owner != client) object.users.insert(*object.owner);
  Own(object, client, lifetime);
  return true;
}

bool World::Transfer(Object& object, const ProcessKey& from, const ProcessKey& to,
                     Lifetime lifetime) const {
  return MayGiveUp(object, from) && Adopt(object, to, lifetime);
}

void World::Unregister(Object& object, const ProcessKey& client) const {
  if (MayGiveUp(object, client)) object.kept = true;
  object.users.erase(client);
}

void World::Share(const ProcessKey& client) {
  for (auto& [name, object] : objects) {
    if (object.owner == client && object.follows_fork && object.lifetime == Lifetime::kCreator) {
      object.lifetime = Lifetime::kJob;
    }
  }
}

void World::Exec(const ProcessKey& client, const Client& successor) {
  clients.at(client) = successor;
  for (auto& [name, object] : objects) {
    object.users.erase(client);
    if (object.owner == client && object.ends_at_exec) object.owner.reset();
    if (object.owner == client) object.job = successor.job;
  }
}

void World::Kill(const ProcessKey& client) {
  clients.erase(client);
  for (auto& [name, object] : objects) {
    object.users.erase(client);
    if (object.owner == client) object.owner.reset();
  }
}

}  // namespace shmwarden::sim
