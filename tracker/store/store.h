// Ownership and history in SQLite. One connection, and one transaction for each batch.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "schema/rows.h"
#include "tracker/store/sqlite.h"

namespace shmwarden {

struct HistoryFilter {
  RowId after = 0;
  size_t limit = 0;
  SystemTime since;
  Kind kind = Kind::kNone;
  std::string name;
  uint64_t run = 0;
};

class Store {
 public:
  static constexpr const char* kInMemory = ":memory:";

  // Makes or migrates the database. Fails with kCorrupt if it is damaged, and with kTooNew,
  // leaving it as it is, if a later release wrote it.
  static Result<std::unique_ptr<Store>> Open(const std::string& path);

  Result<Cursors> Load(RowSink& sink);
  // All of it or none of it.
  Status Commit(const Batch& batch);
  // Oldest first.
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter);

  Status CopyFrom(Store& other) { return database_.CopyFrom(other.database_); }
  bool HasMoved() { return database_.HasMoved(); }
  // Brings the database itself up to date with its log.
  void Checkpoint();
  // Gives back the room of erased rows, a little at a time.
  void Shrink();

 private:
  explicit Store(Database database) : database_(std::move(database)) {}
  Status PrepareStatements();
  Status Write(const Batch& batch);
  Status WriteHistory(const std::vector<HistoryRow>& history);

  Database database_;
  Statement begin_, commit_;
  Statement put_job_, put_process_, put_resource_, put_hold_, put_history_, put_cursor_;
  Statement erase_job_, erase_process_, erase_resource_, erase_hold_, erase_cursor_, trim_history_;
};

}  // namespace shmwarden
