// Moves the core's rows to and from the storage, with the history and the cursors that go with
// them.
//
// While commits fail, the stored rows fall behind, and a successor that believed them would remove
// what has since been kept. So journals are not released, and the successor reads them again. That
// leaves two ways to lose a record: it came over the socket, or the journals have grown so much
// that they must be released all the same. If such a record has spared an object, the scope is
// first marked, and a successor that finds the mark keeps everything.
//
// The end of a create spares only a later object of that name, and is too common to cost so much.
// It has a mark of its own, on which the successor drops the stored intents that have no identity.
#pragma once

#include <cstdint>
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
  // After Commit, whether or not that succeeded.
  void ReleaseRecords();
  // A change that spares an object is in no journal.
  void NoteOnlyCopy() { has_only_copy_ = true; }
  // Whether to exit now would lose something.
  bool HasUnsaved() const;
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
  bool cursors_matter_ = false;
  std::string failure_;
  uint64_t sparing_saved_ = 0;
  bool has_only_copy_ = false;
};

}  // namespace shmwarden
