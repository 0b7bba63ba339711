// Moves the core's rows to and from the storage, with the history and the cursors that go with
// them.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tracker/core/core.h"
#include "tracker/engine/inputs.h"

namespace shmwarden {

class Committer {
 public:
  Committer(Core& core, Storage& storage, RecordSource& records)
      : core_(core), storage_(storage), records_(records) {}

  // Fills the core, and tells the records where to go on.
  Status Load();
  // What fails is tried again by the next one.
  Status Commit();
  // Whether another commit has something to do that the last one put off.
  bool HasBacklog() const;
  // Whether all that has been applied would outlast this process.
  bool IsDurable() const { return failure_.empty() && storage_.IsDurable(); }
  // Why not, or "".
  std::string Warning() const;

  void AddToHistory(HistoryRow entry);
  // Writes all of the history now, which Commit does only a little at a time.
  void FlushHistory();
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter);

 private:
  Core& core_;
  Storage& storage_;
  RecordSource& records_;
  std::deque<HistoryRow> history_;
  Cursors cursors_;
  std::string failure_;
};

}  // namespace shmwarden
