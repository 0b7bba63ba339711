// Feeds the core with what a RecordSource has, and then with the endings that came after it.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "tracker/core/core.h"
#include "tracker/engine/inputs.h"

namespace shmwarden {

class RecordReader {
 public:
  RecordReader(Core& core, RecordSource& source, Host& host, Listener& listener, Clock& clock)
      : core_(core), source_(source), host_(host), listener_(listener), clock_(clock) {}

  // Applies all that was written up to `cutoff`. False if the source cannot reach it all.
  [[nodiscard]] bool ApplyRecords(SteadyTime cutoff);
  // Whether the next read should come at once.
  bool HasMoreToApply() const { return source_.HasUnread() || !last_lines_.empty(); }
  // They must have been noted before the records were read.
  void ApplyEndings(const Endings& endings);
  // Takes the survivors and the unclear jobs out of them.
  void ApplySignsOfLife(Endings& endings);
  // What the records said was lost. It comes after the sockets' changes, which may be older.
  void ApplyLosses();
  // Keeps what each client that is cut off could have spared.
  void LookForCutOffClients();
  // Call it before a change is applied, since a join from after an exec ends the old image at once.
  void PrepareFor(const ProcessKey& sender, const Change& change);
  // Call it before a join from a socket's queue is applied. If another image's journal may have
  // overtaken it, this notes a loss. False if it would end the image that the process runs now.
  [[nodiscard]] bool AdmitLateJoin(const ProcessKey& sender, const op::Join& join);
  // Changes of these processes have come from a socket's queue. They may be older than the last
  // records, and a job's unregister has no effect before its object is the job's.
  void RepeatUnregisters(const std::set<ProcessKey>& late_senders);

 private:
  struct Unregistered {
    JobId job = 0;
    ProcessKey sender;
    op::Unregister change;
  };

  bool ApplyOneRead(SteadyTime cutoff);
  Lookup Identify(const ObjectName& object);
  void RepeatLastLines();
  void NoteUnregisters(Records& records);
  void KeepIfCutOff(const Process& process);
  // What the process would have said itself.
  op::Join JoinFor(const ProcessKey& process, JobId job, uint64_t image);
  void Enrol(const Records::NewWriter& writer, bool table_is_stale);
  void ApplyLine(const Records::Line& line);
  void ApplyEntries(std::span<const Records::Entry> entries);
  void RecoverIntent(const Image& image);
  void EndJob(const Endings::Job& ending);

  Core& core_;
  RecordSource& source_;
  Host& host_;
  Listener& listener_;
  Clock& clock_;
  std::set<ProcessKey> lost_by_;
  std::set<JobId> lost_in_;
  bool lost_by_anyone_ = false;
  bool journals_may_be_gone_ = false;
  // Of the last two rounds, since a tracker can be stopped between the sockets and the journals.
  std::array<std::vector<Unregistered>, 2> unregistered_;
  // The unregisters among the lines of the last read, each with what had that name then, and when
  // that read ended.
  std::vector<std::pair<Unregistered, Lookup>> last_lines_;
  SteadyTime read_at_;
};

}  // namespace shmwarden
