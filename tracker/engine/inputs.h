// All that the engine touches of the world. The daemon hands in the real thing, and the simulation
// a model.
#pragma once

#include <functional>
#include <set>
#include <span>

#include "common/kinds/kind_ops.h"
#include "tracker/core/host.h"
#include "tracker/intake/sources.h"
#include "tracker/store/storage.h"

namespace shmwarden {

class Clock {
 public:
  virtual ~Clock() = default;
  virtual SteadyTime Steady() = 0;
  virtual SystemTime System() = 0;
};

// The objects themselves. Only the gate and the reclaimer call these. Of a target that has gone,
// nobody is a user.
class Objects {
 public:
  virtual ~Objects() = default;
  virtual Use ProbeUse(const Target& target) = 0;
  virtual Use ProbeLocks(const Target& target, Duration grace) = 0;
  virtual Removal Remove(const Target& target, ParentCache& parents) = 0;
  // Whether what has its name and its identity could still be another object.
  virtual bool MayBeASuccessor(const Target& /*target*/) { return false; }
  // For a directory that is listed.
  virtual bool HoldsOnlyItsRuns(const Target& /*target*/) { return false; }
  // Whether a torch_shm_manager lives that was started after that process and before that time.
  virtual bool HasTensorManager(const ProcessKey& /*maker*/, SystemTime /*made*/) { return false; }
};

using Task = std::function<void()>;
// Runs `work` on another thread, and then `done` on this one, between two turns.
using Offload = std::function<void(Task work, Task done)>;

struct EngineInputs {
  Clock& clock;
  Host& host;
  EndingSource& endings;
  RecordSource& records;
  Storage& storage;
  Objects& objects;
  Watchers& watchers;
  Offload offload;
  std::function<void(std::span<const Takeover>)> tell_other_scopes = [](auto) {};
  // Runs `ours` on this thread and `theirs` on another if there is one, and waits for both.
  std::function<void(const Task& ours, const Task& theirs)> side_by_side =
      [](const Task& ours, const Task& theirs) { theirs(), ours(); };
};

// Those who talk to the tracker over its socket. They act on the engine, so they are handed to each
// turn and not to its constructor.
class SocketClients {
 public:
  virtual ~SocketClients() = default;

  // Takes in what they have sent: all of it, or else a fair share from each.
  virtual void Receive(bool all) = 0;
  // Applies the changes among that, and sets the queries aside. Returns the senders of changes that
  // had stopped waiting for their answers.
  virtual std::set<ProcessKey> ApplyChanges() = 0;
  virtual bool HasQueries() const = 0;
  // Whether any of them is not held up behind a sweep.
  virtual bool HasAnswerableQueries() const = 0;
  // A few from each client.
  virtual void AnswerQueries() = 0;
  // `swept` says whether all that is due has gone.
  virtual void SendAnswers(const Status& commit, bool swept) = 0;
};

}  // namespace shmwarden
