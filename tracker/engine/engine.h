// The turn: all that the tracker does, each time that anything wakes it.
//
// Clients do not wait for the tracker. One can write "keep this" to its journal and be killed a
// microsecond later, and the news of its death comes by another way than its words do. So the
// tracker hears of things in no particular order, and its safety rests on the order in which it
// looks:
//
//   1. Note what has ended: deaths, execs and jobs. Do nothing about it yet.
//   2. Take in the sockets' bytes, and read the journals and job files.
//   3. Apply those records, and then the sockets' changes.
//   4. Apply the endings of step 1. If there were any, start again, since one reveals the next.
//   5. Remove what is due, for a few milliseconds.
//   6. Answer queries.
//   7. Commit.
//   8. Release the journals' room, and send the answers.
//
// Each part of that order is there for a reason:
//
//   1 before 2   What had ended by step 1 can write nothing more, so step 2 sees all that it ever
//                said, and all that anyone said before it ended. The other way round, a "keep" and
//                a death could both fall in between, and the object would be removed.
//   Sockets first in 2, and last in 3
//                A client that asks has written its earlier changes to its journal. They are read
//                after its request has arrived, and are applied before it.
//   4 before 6   A query sees every death that came before it. The exception is one with a change,
//                or over 64 queries, behind it on its connection: it is answered in step 3, since
//                that change may be a "keep", which cannot wait until after step 4.
//   5 before 7   A removal never waits for the disk. If we are killed, the next tracker finds the
//                object gone, which is no harm.
//   7 before 8   What has been released or answered can never be read again, so it must be on
//                record. committer.h says what happens when the commit fails.
//
// After a start the engine is recovering: it sends no answer until all that is due has gone, so
// that a restarted program finds its names and its room free.
//
// The engine makes no system call of its own. tests/sim runs this very class against a model, and
// `scripts/soak mutations` checks that the simulation fails when the order is changed.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tracker/engine/pruner.h"
#include "tracker/engine/reclaimer.h"
#include "tracker/engine/record_reader.h"

namespace shmwarden {

class Engine final : private Listener {
 public:
  explicit Engine(EngineInputs inputs) : inputs_(std::move(inputs)) {}

  // Loads what the last tracker left. `last_seen` is when that one was last known to be watching.
  Status Recover(SystemTime last_seen);
  void Turn(SocketClients& clients);
  // Steps 1 to 4 alone, and steps 7 and 8 alone, for a tracker that is about to exit.
  void CatchUp(SocketClients& clients);
  void CommitAndAnswer(SocketClients& clients);
  // Once a second.
  void Tick();
  // If nothing wakes the tracker before.
  Duration TimeToNextTurn(const SocketClients& clients) const;

  // Whether every ending has been applied, and all that is due has gone.
  bool IsSwept() const { return standing_ == Standing::kCaughtUp && !IsReclaiming(); }
  bool IsReclaiming() const { return reclaimer_.pending() > 0; }
  bool CannotRead() const { return standing_ == Standing::kCannotRead; }
  bool HasUnsaved() const { return committer_.HasUnsaved(); }
  bool IsServing() const { return phase_ == Phase::kServing; }
  // The jobs whose workers are to be ended, as their programs asked.
  std::vector<JobId> TakeOrphanedJobs() { return std::exchange(orphaned_, {}); }

  const Table& table() const { return core_.table(); }
  // What the requests' handlers act on.
  Core& core() { return core_; }
  RecordReader& reader() { return reader_; }
  Reclaimer& reclaimer() { return reclaimer_; }
  Committer& committer() { return committer_; }

 private:
  enum class Phase : uint8_t { kRecovering, kServing };
  // How the last CatchUp ended.
  enum class Standing : uint8_t {
    kCaughtUp,
    kBehind,      // More has ended than one turn takes.
    kCannotRead,  // There may be records out of its reach, so nothing is removed or answered.
  };

  // Steps 2 and 3.
  bool Read(SocketClients& clients, bool all);
  void TellOtherScopes();

  void Watch(const ProcessKey& process) override { inputs_.endings.Watch(process); }
  void KillOrphans(JobId job) override { orphaned_.push_back(job); }
  void TakenOver(const Resource& resource, bool by_adopt) override {
    taken_over_[resource.id] |= by_adopt;
  }
  void Announce(std::string_view event, const Resource& resource, const Process* by) override;

  const EngineInputs inputs_;
  Core core_{inputs_.host, *this};
  RecordReader reader_{core_, inputs_.records, inputs_.host, *this, inputs_.clock};
  Committer committer_{core_, inputs_.storage, inputs_.records};
  Reclaimer reclaimer_{core_, committer_, inputs_};
  Pruner pruner_{core_};

  Phase phase_ = Phase::kRecovering;
  Standing standing_ = Standing::kBehind;
  Endings noted_;  // Not yet applied.
  std::vector<JobId> orphaned_;
  std::map<RowId, bool> taken_over_;  // Other scopes have yet to hear of these.
  bool retries_are_ripe_ = false;
};

}  // namespace shmwarden
