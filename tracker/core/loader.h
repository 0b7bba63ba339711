// Builds the table from stored rows. They need not agree with each other: some erasures are put
// off, and the file may be damaged. A row that makes no sense is skipped, and erased at the next
// commit.
#pragma once

#include "tracker/core/table.h"

namespace shmwarden {

class Loader final : public RowSink {
 public:
  explicit Loader(Table& table) : table_(table) { table_.BeginLoading(); }

  void Restore(JobRow row) override;
  void Restore(ProcessRow row) override;
  void Restore(ResourceRow row) override;
  void Restore(HoldRow row) override;
  // `whole` says whether every row could be read.
  void Finish(bool whole);

 private:
  Table& table_;
};

}  // namespace shmwarden
