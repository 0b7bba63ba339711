#include "tests/sim/simulation.h"

#include <algorithm>

#include "common/base/text.h"

namespace shmwarden::sim {
namespace {

// Few of each, so that names and pids are reused all the time.
constexpr uint64_t kNames = 8;
constexpr int32_t kMainPids = 4;
constexpr size_t kMostClients = 7;

}  // namespace

void Simulation::Step() {
  if (OneIn(5)) return TrackerStep();
  if (world_.clients.empty() || OneIn(30)) return StartProgram();
  const ProcessKey client = AnyClient();
  if (OneIn(4)) return ProcessStep(client);
  const std::string name = Concat("/n", Below(kNames));
  world_.objects.contains(name) ? Use(client, name) : Create(client, name);
}

void Simulation::Finish() {
  while (!world_.clients.empty()) world_.Kill(AnyClient());
  tracker_.Crash();
  tracker_.Audit();
  world_.objects.clear();
  tracker_.AuditEmpty();
}

ProcessKey Simulation::AnyClient() {
  return std::next(world_.clients.begin(), static_cast<ptrdiff_t>(Below(world_.clients.size())))
      ->first;
}

Identity Simulation::IdentityOf(const std::string& name) const {
  return world_.objects.at(name).identity;
}

void Simulation::TrackerStep() {
  const uint64_t choice = Below(20);
  if (choice < 3) return tracker_.CatchUp();
  if (choice < 8) return tracker_.Reclaim(1 + Below(3));
  if (choice < 12) return tracker_.Commit(Below(3));
  if (choice < 15) return tracker_.Audit();
  if (choice == 15 && OneIn(10)) return tracker_.LoseStore();
  tracker_.Crash();
  ++crashes_;
}

void Simulation::StartProgram() {
  const ProcessKey key{static_cast<int32_t>(1 + Below(kMainPids)), ++serial_};
  const auto has_pid = [&](const auto& client) { return client.first.pid == key.pid; };
  if (std::any_of(world_.clients.begin(), world_.clients.end(), has_pid)) return;
  world_.clients[key] = {MakeJobId(key.pid, serial_), serial_};
  Join(key);
}

void Simulation::Join(const ProcessKey& client) {
  const Client& facts = world_.clients.at(client);
  if (!facts.has_shim) return;
  tracker_.Journal(client, op::Join{.job = facts.job, .image = facts.image});
}

// A death, an exec or a fork.
void Simulation::ProcessStep(const ProcessKey& client) {
  const Client parent = world_.clients.at(client);
  ++serial_;
  if (OneIn(2) || world_.clients.size() >= kMostClients) return world_.Kill(client);
  if (OneIn(5)) {
    world_.Exec(client, {MakeJobId(client.pid, serial_), serial_});
    return Join(client);
  }
  if (parent.has_shim && OneIn(3)) {
    world_.Share(client);
    tracker_.Journal(client, op::ShareAll{});
  }
  const ProcessKey child{kMainPids + static_cast<int32_t>(serial_), serial_};
  world_.clients[child] = {parent.job, serial_, parent.has_shim && !OneIn(4)};
  Join(child);
}

void Simulation::Create(const ProcessKey& client, const std::string& name) {
  const Client facts = world_.clients.at(client);
  const op::Intend intent{{Kind::kShm, name}};
  Object& object = world_.objects[name];
  object.identity = {.high = ++serial_, .scheme = Identity::Scheme::kHandle};
  if (OneIn(10)) return;  // Untracked.

  op::Register message{{Kind::kShm, name}, object.identity};
  if (!facts.has_shim) {
    // The job's main process stands in as the owner, for as long as it is in the job.
    world_.Own(object, client, Lifetime::kJob);
    object.owner = world_.MainOf(facts.job);
    object.ends_at_exec = true;
    return tracker_.JobLine(facts.job, message);
  }
  const bool interrupted = OneIn(12);
  if (interrupted || OneIn(2)) tracker_.Journal(client, intent);
  if (interrupted) {
    world_.Own(object, client, Lifetime::kCreator);
    object.interrupted_maker = client.pid;
    return world_.Kill(client);
  }
  message.terms.lifetime = AnyLifetime();
  world_.Own(object, client, message.terms.lifetime);
  object.follows_fork = OneIn(2);
  object.ends_at_exec = OneIn(2);
  message.made = true;
  message.terms.follows_fork = object.follows_fork;
  message.terms.ends_at_exec = object.ends_at_exec;
  tracker_.Journal(client, message);
}

void Simulation::Use(const ProcessKey& client, const std::string& name) {
  const uint64_t choice = Below(12);
  if (choice < 2) {
    world_.objects.erase(name);
    if (choice == 0) Unregister(client, name);
  } else if (choice < 4) {
    Unregister(client, name);
  } else if (!world_.clients.at(client).has_shim) {
    return;
  } else if (choice < 9) {
    const op::Attach message{{Kind::kShm, name}, IdentityOf(name)};
    world_.objects.at(name).users.insert(client);
    tracker_.Journal(client, message);
  } else {
    HandOff(client, name);
  }
}

void Simulation::Unregister(const ProcessKey& client, const std::string& name) {
  if (world_.objects.contains(name)) world_.Unregister(world_.objects.at(name), client);
  const op::Unregister message{{Kind::kShm, name}};
  const Client& facts = world_.clients.at(client);
  facts.has_shim ? tracker_.Journal(client, message) : tracker_.JobLine(facts.job, message);
}

// A claim, an adopt or a transfer.
void Simulation::HandOff(const ProcessKey& client, const std::string& name) {
  const ProcessKey heir = AnyClient();
  const bool transfers = world_.clients.at(heir).has_shim && OneIn(2);
  const bool adopts = OneIn(2);
  const Lifetime lifetime = AnyLifetime();
  Object& object = world_.objects.at(name);
  const ObjectName named{Kind::kShm, name};
  const RequestBody message =
      transfers ? RequestBody(op::Transfer{named, object.identity, lifetime})
      : adopts  ? RequestBody(op::Adopt{named, object.identity, {lifetime}})
                : RequestBody(op::Register{named, object.identity, {lifetime}});
  const bool allowed = transfers ? world_.Transfer(object, client, heir, lifetime)
                       : adopts  ? world_.Adopt(object, client, lifetime)
                                 : world_.Claim(object, client, lifetime);
  if (tracker_.Ask(client, message, heir).ok() != allowed) {
    throw Failure(Concat("a hand-off of ", name, " was wrongly ", allowed ? "refused" : "allowed"));
  }
}

}  // namespace shmwarden::sim
