// The tracker's knowledge: changes and endings go in, and resources that are due come out.
// rules.h opens with the rules themselves.
//
// The core makes no system call. It asks its Host about the world, and it removes nothing: its
// caller takes what is due, removes it, and reports back. This class is the only way to change the
// table, and it hands each call to the part whose job that is:
//
//   Table       the rows and their links         Registry    which record is which object
//   Ownership   owners and holds                 Processes   processes, images and jobs
//   DueQueue    what waits to be removed         Loader      stored rows into the table
//   Sparing     what is kept, and why            Sharing     what passes to the job
//   Rulings     what a run's rules have said
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "schema/job_line.h"
#include "tracker/core/processes.h"
#include "tracker/core/rules.h"

namespace shmwarden {

class Core {
 public:
  Core(Host& host, Listener& listener) : host_(host), listener_(listener) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // A pointer into the table is valid until the table is next changed.
  const Table& table() const { return table_; }
  // The record of that object under any spelling, or null. It may be of a predecessor that has
  // gone.
  const Resource* Find(const ObjectName& object) { return registry_.Find(object); }

  // The same, but the record of an object that has gone is dropped and not returned.
  const Resource* RefreshAndFind(const ObjectName& object) {
    return registry_.RefreshAndFind(object);
  }

  // The store. `read` hands over the rows, and says whether it could read them all.
  void Load(const std::function<bool(RowSink&)>& read);
  Batch CollectChanges(size_t leisurely) { return table_.unsaved().Collect(leisurely); }
  void MarkSaved() { table_.unsaved().MarkSaved(); }
  void MarkNothingSaved() { table_.TouchAll(); }

  // Changes. `time` is when one was sent. A register, an attach or an adopt is refused unless it
  // has an identity or is expected.
  Status Apply(const ProcessKey& sender, const Change& change, SystemTime time);
  Status Transfer(const ProcessKey& sender, const op::Transfer& transfer, const ProcessKey& heir);
  void ApplyFromWorker(JobId job, const WorkerChange& change, bool born_in_job, SystemTime time);
  // Lines in a file may spare its objects, so it matters if that is lost.
  void NoteLinesOf(JobId id);
  // As from a member of that job that does not own the object.
  void UnregisterFor(JobId id, const op::Unregister& unregister, Attaches attaches);
  void Inherit(const Resource& theirs) { ownership_.Inherit(theirs); }
  // That process has found the resource's name taken, which may make the resource due.
  void GiveWay(RowId id, const std::optional<ProcessKey>& creator) {
    sharing_.GiveWay(Existing(id), creator);
  }

  // The resource must await the next create, which that process has just tried.
  void PassTo(RowId id, const ProcessKey& heir) {
    rulings_.PassTo(Existing(id), processes_.Enrol(heir));
  }

  // Missing evidence. A record that may have spared an object is lost: one of that process's, of
  // that job's, or of anybody's.
  void RecordsLost(const ProcessKey& key);
  void RecordsLostIn(JobId id);
  void RecordsLost() { sparing_.KeepAll(); }
  // Their creates may have ended, and then one without an identity would claim a successor.
  void DropStaleIntents();
  // How many changes so far it would not be safe to lose. sparing.h explains it.
  uint64_t CountSparing() const { return sparing_.count(); }

  // Endings. All that was said before one must have been applied first: see engine.h.
  void ProcessDied(const ProcessKey& key);
  void ImageEnded(const ProcessKey& key, uint64_t image);
  void JobFileFound(JobId id) { table_.OpenJob(id); }
  void RunFileFound(JobId id) { table_.OpenRun(id); }
  void JobFileFreed(JobId id);
  // The file cannot speak for the job. Lost says that no process of it was found, Unclear that one
  // could not be ruled out, and Outlived that one was found.
  void JobFileLost(JobId id);
  void JobIsUnclear(JobId id);
  void JobFileOutlived(JobId id);

  // Reclaiming. Answer each Due with Gone, Wait, Spare or KeepInDoubt.
  size_t CountDue() const { return due_.size(); }
  std::optional<Due> NextDue() { return due_.Next(); }
  std::optional<Due> DueNow(RowId id) { return due_.Take(Existing(id)); }
  std::optional<Due> StillDue(const Due& then) { return due_.Confirm(then); }
  // A resource that would go along with that directory before it has passed the gate, or null.
  const Resource* FindOwnedInside(Kind kind, const std::string& name);
  void Requeue(const Due& due) { due_.AddAgain(due); }
  // Undoes the NextDue that gave each of them.
  void PutBack(std::span<const Due> dues) { due_.PutBack(dues); }
  void Gone(RowId id) { table_.Erase(Existing(id), true); }
  // `why` is what users are told.
  void Wait(RowId id, std::string why);
  void Spare(RowId id, std::string why);
  void KeepInDoubt(RowId id, Doubt doubt, std::string why = "");

  // Keeping up with objects that come and go unannounced. registry.h explains these.
  bool DropIfGone(RowId id) { return registry_.DropIfGone(Existing(id)); }
  // Says whether the object exists. If not, it drops the record, unless that is due: a removal that
  // is under way still needs it.
  bool Refresh(RowId id);
  void BindExpected() { registry_.BindExpected(); }
  void SetBlindSince(std::optional<SystemTime> time) { registry_.SetBlindSince(time); }

 private:
  Resource& Existing(RowId id);

  Host& host_;
  Listener& listener_;
  Table table_;
  Registry registry_{table_, host_, listener_};
  DueQueue due_{table_, registry_};
  Sparing sparing_{table_, listener_};
  Rulings rulings_{table_, sparing_};
  Ownership ownership_{table_, registry_, due_, sparing_, rulings_, host_, listener_};
  Sharing sharing_{table_, registry_, due_, sparing_, host_};
  Processes processes_{table_, ownership_, sharing_, rulings_, due_, sparing_, host_, listener_};
};

}  // namespace shmwarden
