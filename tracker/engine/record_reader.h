// Feeds the core with what a RecordSource has, and then with the endings that came after it.
#pragma once

#include <set>

#include "tracker/core/core.h"
#include "tracker/engine/inputs.h"

namespace shmwarden {

class RecordReader {
 public:
  RecordReader(Core& core, RecordSource& source, Host& host, Listener& listener, Clock& clock)
      : core_(core), source_(source), host_(host), listener_(listener), clock_(clock) {}

  // Applies all that was written up to `cutoff`. False if the source cannot reach it all.
  [[nodiscard]] bool ApplyRecords(SteadyTime cutoff);
  // They must have been noted before the records were read.
  void ApplyEndings(const Endings& endings);
  // Takes the survivors and the unclear jobs out of them.
  void ApplySignsOfLife(Endings& endings);
  // What the records said was lost. It comes after the sockets' changes, which may be older.
  void ApplyLosses();

 private:
  void Enrol(const Records::NewWriter& writer, bool table_is_stale);
  void ApplyLine(const Records::Line& line);
  void ApplyEntries(const std::vector<Records::Entry>& entries);
  void RecoverIntent(const Image& image);
  void EndJob(const Endings::Job& ending);

  Core& core_;
  RecordSource& source_;
  Host& host_;
  Listener& listener_;
  Clock& clock_;
  std::set<ProcessKey> lost_by_;
  bool lost_by_anyone_ = false;
};

}  // namespace shmwarden
