#include "tests/sim/simulation.h"

namespace shmwarden::sim {
namespace {

constexpr int kMostTurnsToSettle = 100;

struct RowCounter final : RowSink {
  void Restore(JobRow) override { ++rows; }
  void Restore(ProcessRow) override { ++rows; }
  void Restore(ResourceRow) override { ++rows; }
  void Restore(HoldRow) override { ++rows; }
  size_t rows = 0;
};

}  // namespace

Simulation::Simulation(uint64_t seed) : chance_(seed) { Restart(); }

void Simulation::Step() {
  chance_.OneIn(4) ? TrackerStep() : programs_.Step();
  engine_->table().CheckInvariants();
}

void Simulation::TrackerStep() {
  const uint64_t choice = chance_.Below(20);
  if (choice < 12) return Turn();
  if (choice < 14) {
    clock_.Advance(1s);
    return engine_->Tick();
  }
  if (choice < 16) return FinishOffloadedWork();
  if (choice < 18) return Audit();
  if (choice == 18) return InjectFault();
  if (!socket_.HoldsLastWords()) Restart();
}

void Simulation::InjectFault() {
  const uint64_t choice = chance_.Below(10);
  if (choice < 6) return storage_.SetFailing(true);
  if (choice == 6) {
    storage_.Lose();
    return Settle();
  }
  if (!socket_.empty()) return;
  if (choice == 7) {
    Trace("the state directory is deleted, and the tracker killed");
    storage_.Lose();
    records_.LoseEverything();
    return Restart();
  }
  Restart();
  if (engine_->table().live().empty()) return;
  const Process* loser = chance_.AnyOf(engine_->table().live()).second;
  records_.LoseJournal({loser->key, loser->image});
}

void Simulation::Turn() {
  Trace("  turn");
  world_.BeginTurn();
  try {
    engine_->Turn(socket_);
  } catch (const Killed&) {
    Restart();
  }
}

void Simulation::Interrupt() {
  engine_->table().CheckInvariants();
  if (undisturbed_) return;
  if (chance_.OneIn(40) && !socket_.HoldsLastWords()) throw Killed{};
  // A hand-off is judged by the model as it was when the request was read.
  if (socket_.HasUnapplied()) return;
  while (chance_.OneIn(3)) programs_.Step();
}

void Simulation::Restart() {
  crashes_ += engine_ ? 1 : 0;
  Trace("  start");
  offloaded_.clear();
  endings_.Restart();
  const Offload offload = [this](const auto& /*work*/, auto done) {
    offloaded_.push_back(std::move(done));
  };
  engine_.emplace(
      EngineInputs{clock_, host_, endings_, records_, storage_, objects_, host_, offload});
  socket_.Reconnect(*engine_);
  Require(engine_->Recover({}).ok(), "the tracker", "cannot recover");
}

void Simulation::FinishOffloadedWork() {
  for (const auto& done : std::exchange(offloaded_, {})) done();
}

void Simulation::Settle() {
  const auto set_calm = [&](bool calm) {
    undisturbed_ = calm;
    objects_.SetReliable(calm);
    records_.SetReliable(calm);
    socket_.SetQueryWaiting(calm);
  };
  set_calm(true);
  storage_.SetFailing(false);
  engine_->Tick();
  engine_->reclaimer().RetryWaiting();
  int turns = 0;
  do {
    Require(++turns < kMostTurnsToSettle, "the tracker", "never comes to rest");
    FinishOffloadedWork();
    Turn();
  } while (!engine_->IsSwept() || !socket_.empty() || engine_->TimeToNextTurn(socket_) == 0s);
  set_calm(false);
}

void Simulation::Audit() {
  Settle();
  for (const auto& [place, object] : world_.objects) {
    if (!object.may_leak) Compare(place, object);
  }
}

void Simulation::Compare(Place place, const Object& object) {
  const std::string name = Describe(SpellingsOf(place)[0]);
  Require(!world_.ShouldGo(object) || World::IsNeeded(object), name, "leaked");
  const Resource* record = nullptr;
  for (const auto& [id, resource] : engine_->table().resources()) {
    if (resource.identity != object.identity) continue;
    Require(record == nullptr, name, "has two records");
    record = &resource;
  }
  const bool listed = record != nullptr;
  Require(listed == (object.registered || !object.users.empty()), name,
          listed ? "is listed" : "is not listed");
  if (!listed) return;

  std::set<ProcessKey> attachers;
  for (const Process* attacher : record->attachers) attachers.insert(attacher->key);
  Require(attachers == object.users, name, "has the wrong attachers");
  Require((record->owner != nullptr) == object.registered, name, "is wrongly owned or unowned");
  if (!object.registered) return;
  const bool owner_agrees =
      record->owner->ended() ? !object.owner : object.owner == record->owner->key;
  Require(object.has_stand_in || owner_agrees, name, "has the wrong owner");
  Require(object.jobs.contains(record->job_id), name, "is in the wrong job");
  Require(record->terms.lifetime == object.lifetime, name, "has the wrong lifetime");
  Require(record->kept == object.kept, name, object.kept ? "is not kept" : "is kept");
}

void Simulation::Finish() {
  Settle();
  while (!world_.clients.empty()) world_.Kill(world_.clients.begin()->first);
  Restart();
  Audit();
  for (auto& [place, object] : world_.objects)
    object.used_by_stranger = object.locked_by_stranger = false;
  Audit();
  world_.objects.clear();
  Settle();
  Require(engine_->table().resources().empty(), "an object", "stays listed though it is gone");
  RowCounter counter;
  (void)storage_.Load(counter);
  Require(counter.rows == 0, "the store", Concat("is left with ", counter.rows, " rows"));
}

}  // namespace shmwarden::sim
