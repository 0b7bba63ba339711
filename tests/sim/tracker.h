// The real core and store, driven as the server drives them, on the simulated machine.
#pragma once

#include <memory>
#include <stdexcept>
#include <vector>

#include "schema/codec.h"
#include "tests/sim/world.h"
#include "tracker/core/core.h"
#include "tracker/store/store.h"

namespace shmwarden::sim {

// The tracker and the model disagree.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Tracker final : Host, Listener {
 public:
  explicit Tracker(World& world);

  // A record waits in the journal until it is read, and is read again if a crash undoes it.
  void Journal(const ProcessKey& sender, const Change& message);
  void JobLine(JobId job, const WorkerChange& message);
  // Over the socket: after all that is waiting, and committed before the answer.
  Status Ask(const ProcessKey& sender, const RequestBody& message, const ProcessKey& heir = {});

  // Reads the journal, then notices deaths and free job files.
  void CatchUp();
  // Throws if it would remove an object that the model spares.
  void Reclaim(size_t most);
  void Commit(size_t leisurely);
  // Loses all that is not committed.
  void Crash();
  // The database is deleted under the tracker, which writes a new one from memory.
  void LoseStore();

  // Lets it finish its work. Throws if something leaked, or a record differs from the model.
  void Audit();
  // REQUIRES: the world is empty. Throws unless the store then empties too.
  void AuditEmpty();

  uint64_t reclaimed() const { return reclaimed_; }

 private:
  struct Entry {
    ProcessKey sender;
    JobId job = 0;  // Not 0 for a line of the job file.
    Change message;
    WorkerChange line;
  };

  void Save(Batch batch);
  void Compare(const std::string& name, const Object& object);

  Lookup Identify(Kind kind, const std::string& name, Identity::Scheme scheme) override;
  bool NameOneObject(const ObjectName&, const ObjectName&) override { return false; }
  std::optional<Found> FindExpected(Kind, const std::string&) override { return std::nullopt; }
  std::optional<Found> FindIntended(const op::Intend& intent, int32_t pid) override;
  bool HasEnded(const ProcessKey& process) override { return !world_.clients.contains(process); }
  std::string CommandOf(const ProcessKey&) override { return "client"; }
  void Watch(const ProcessKey& process) override { watched_.insert(process); }
  void KillOrphans(JobId) override {}
  void Announce(std::string_view, const Resource&, const Process*) override {}

  World& world_;
  std::vector<Entry> journal_;
  size_t read_ = 0;
  std::set<ProcessKey> watched_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Core> core_;
  uint64_t reclaimed_ = 0;
};

}  // namespace shmwarden::sim
