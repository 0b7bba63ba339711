// Feeds the core with what a RecordSource has, and then with the endings that came after it.
#pragma once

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
  void EnrolSurvivors(const std::vector<Endings::Survivor>& survivors);

 private:
  void Enrol(const Records::NewWriter& writer);
  void ApplyLine(const Records::Line& line);
  void ApplyEntries(const std::vector<Records::Entry>& entries);
  void RecoverIntent(const Image& image);
  void EndJob(JobId id);

  Core& core_;
  RecordSource& source_;
  Host& host_;
  Listener& listener_;
  Clock& clock_;
};

}  // namespace shmwarden
