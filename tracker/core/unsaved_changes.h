// Remembers which rows have changed since the last commit.
//
// A row that is added and erased between two commits never reaches the store. The row of an object
// that is gone does no harm where it is, so such erasures are "leisurely": they can wait, and are
// handed out a few at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "tracker/core/entities.h"

namespace shmwarden {

class UnsavedChanges {
 public:
  void Touch(Resource& resource);
  void Touch(Process& process);
  void Touch(Job& job);
  // `is_stored` says whether the store has a row for it, unless it has changed before.
  void TouchHold(const HoldRow& hold, bool is_stored);

  void Erase(Resource& resource, bool object_is_gone);
  void Erase(Process& process);
  void Erase(Job& job);
  // For a stored row that never made it into the table.
  void EraseRow(Erasure row);

  // For what has just been loaded, and so needs no saving.
  void MarkStored(Resource& resource);
  void MarkStored(Process& process);
  void MarkStored(Job& job);
  void MarkStored(const HoldRow& hold);

  // All changes, with at most `leisurely` of the erasures that can wait.
  Batch Collect(size_t leisurely);
  // The store has taken the last batch. Nothing may have changed since it was collected.
  void MarkSaved();
  // For a store that starts empty again, where there is nothing to erase.
  void DropErasures();
  bool HasLeisurely() const { return !leisurely_erasures_.empty(); }

 private:
  struct HoldChange {
    uint32_t count;
    bool is_stored;
  };

  ResourceSet<&Resource::changed_slot> resources_;
  std::set<Process*> processes_;
  std::set<Job*> jobs_;
  std::map<std::pair<RowId, RowId>, HoldChange> holds_;
  std::vector<Erasure> erasures_;
  std::deque<RowId> leisurely_erasures_;
  // How many leisurely erasures the last batch had. Any change empties it.
  std::optional<size_t> collected_;
};

}  // namespace shmwarden
