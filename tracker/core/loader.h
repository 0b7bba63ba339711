// Builds the table from stored rows. They need not agree with each other: some erasures are put
// off, and the file may be damaged. A row that makes no sense is skipped, and erased at the next
// commit.
// Rows for one object under two spellings become one.
#pragma once

#include <map>
#include <vector>

#include "tracker/core/registry.h"

namespace shmwarden {

class Loader final : public RowSink {
 public:
  Loader(Table& table, Registry& registry) : table_(table), registry_(registry) {
    table_.BeginLoading();
  }

  void Restore(JobRow row) override;
  void Restore(ProcessRow row) override;
  void Restore(ResourceRow row) override;
  void Restore(HoldRow row) override;
  // `whole` says whether every row could be read.
  void Finish(bool whole);

 private:
  // The row before it that is of the same object, if there is one.
  Resource* FindTwin(const ResourceRow& row);
  void Merge(Resource& resource, const ResourceRow& twin, Process* twins_owner);

  Table& table_;
  Registry& registry_;
  std::map<RowId, RowId> merged_into_;
  std::vector<JobId> ended_jobs_;  // They are open until their resources have been loaded.
};

}  // namespace shmwarden
