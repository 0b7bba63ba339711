// The simulated machine, as the engine sees it: its clock, its processes and objects, and its disk.
//
// The world does not stand still for a turn. Wherever the real tracker would make a system call,
// the simulation gets the chance to let clients act, or to kill the tracker.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "tests/sim/chance.h"
#include "tests/sim/world.h"
#include "tracker/engine/inputs.h"

namespace shmwarden::sim {

using Meanwhile = std::function<void()>;

class FakeClock final : public Clock {
 public:
  SteadyTime Steady() override { return now_ += 1us; }
  SystemTime System() override { return SystemTime(now_.time_since_epoch()); }
  void Advance(Duration duration) { now_ += duration; }

 private:
  SteadyTime now_;
};

class FakeHost final : public Host, public Watchers {
 public:
  explicit FakeHost(const World& world) : world_(world) {}

  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) override;
  bool NameOneObject(const ObjectName& one, const ObjectName& other) override;
  std::optional<Found> FindExpected(Kind, const std::string&) override { return std::nullopt; }
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) override;
  bool HasEnded(const ProcessKey& process) override { return !world_.clients.contains(process); }
  bool IsInTree(const ProcessKey&, JobId) override { return false; }
  bool MayHaveWorkers(const ProcessKey&, JobId) override { return true; }
  std::string CommandOf(const ProcessKey&) override { return "client"; }
  bool HasWatchers() const override { return false; }
  void Broadcast(const EventView&) override {}

 private:
  const World& world_;
};

// A death can be noticed late, as it is without a pidfd.
class FakeEndings final : public EndingSource {
 public:
  FakeEndings(World& world, Chance& chance, Meanwhile meanwhile)
      : world_(world), chance_(chance), meanwhile_(std::move(meanwhile)) {}

  void Watch(const ProcessKey& process) override { watched_.insert(process); }
  void Note(const Table& table, bool thorough, Endings& endings) override;
  Duration TimeToNextLook() const override { return Duration::max(); }
  void Restart() { watched_.clear(); }

 private:
  World& world_;
  Chance& chance_;
  Meanwhile meanwhile_;
  std::set<ProcessKey> watched_;
};

// This is where a wrong deletion is caught. Removals take time, and some are put off or leave work
// for another thread.
class FakeObjects final : public Objects {
 public:
  FakeObjects(World& world, FakeClock& clock, Chance& chance, Meanwhile meanwhile)
      : world_(world), clock_(clock), chance_(chance), meanwhile_(std::move(meanwhile)) {}

  Use ProbeUse(const Target& target) override;
  Use ProbeLocks(const Target& target, Duration grace) override;
  Removal Remove(const Target& target, ParentCache& parents) override;

  void SetReliable(bool reliable) { reliable_ = reliable; }
  const std::map<Kind, uint64_t>& removed() const { return removed_; }

 private:
  // Null if it has gone.
  const Object* Find(const Target& target) const;

  World& world_;
  FakeClock& clock_;
  Chance& chance_;
  Meanwhile meanwhile_;
  bool reliable_ = false;
  std::map<Kind, uint64_t> removed_;
};

// The real store, in memory that outlasts the tracker.
class FakeStorage final : public Storage {
 public:
  explicit FakeStorage(Meanwhile meanwhile) : meanwhile_(std::move(meanwhile)) { Lose(); }

  Result<Loaded> Load(RowSink& sink) override;
  Status Commit(const Batch& batch) override;
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter) override {
    return store_->History(filter);
  }
  bool TakeEmptied() override { return std::exchange(emptied_, false); }
  bool IsDurable() const override { return true; }

  // The database is deleted under the tracker.
  void Lose();
  // As on a full disk.
  void SetFailing(bool failing) { failing_ = failing; }
  uint64_t failures() const { return failures_; }

 private:
  Meanwhile meanwhile_;
  std::unique_ptr<Store> store_;
  bool emptied_ = false;
  bool failing_ = false;
  uint64_t failures_ = 0;
};

}  // namespace shmwarden::sim
