#include "tracker/store/store.h"
#include <fmt/format.h>

#include "common/base/text.h"
#include "schema/bounds.h"
#include "schema/migrations.h"
#include "tracker/store/tables.h"

namespace shmwarden {
namespace {

// With an exclusive lock SQLite needs no shared-memory file, and a short log stays within the room
// reserved for it. Only a reboot could lose an unsynced write, and that takes the segments too.
constexpr const char* kSettings =
    "PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY; PRAGMA cache_size=-512;"
    "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=16; PRAGMA journal_size_limit=524288;";

Status Migrate(Database& database) {
  SHMWARDEN_TRY(database.Execute("PRAGMA locking_mode=EXCLUSIVE"));
  const Result<int64_t> version = database.Pragma("user_version");
  SHMWARDEN_TRY(version);
  if (*version < 0) return Error{kCorrupt, "its format version is negative"};
  if (static_cast<size_t>(*version) > kMigrations.size()) {
    return Error{kTooNew,
                 fmt::format("it has format {}, from a newer release, and this one reads up to {}; "
                             "upgrade shmwarden, or set SHMWARDEN_DIR to another local directory",
                             *version, kMigrations.size())};
  }
  if (*version == 0) SHMWARDEN_TRY(database.Execute("PRAGMA auto_vacuum=INCREMENTAL"));
  SHMWARDEN_TRY(database.Execute(kSettings));
  for (auto step = static_cast<size_t>(*version); step < kMigrations.size(); ++step) {
    SHMWARDEN_TRY(database.Execute(
        fmt::format("BEGIN;{};PRAGMA user_version={};COMMIT", kMigrations.at(step), step + 1)));
  }
  return {};
}

template <typename... Values>
Status Select(Database& database, const char* sql, const auto& each_row,
              const Parameter<Values>&... given) {
  Result<Statement> statement = database.Prepare(sql);
  SHMWARDEN_TRY(statement);
  return statement->Query(each_row, given...);
}

template <typename Table>
Status RestoreRows(Database& database, RowSink& sink) {
  return Select(database, Table::kSelect, [&](Statement& row) { sink.Restore(Table::Read(row)); });
}

}  // namespace

Result<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  Result<Database> database = Database::Open(path);
  SHMWARDEN_TRY(database);
  SHMWARDEN_TRY(Migrate(*database));
  std::unique_ptr<Store> store(new Store(std::move(*database)));
  SHMWARDEN_TRY(store->PrepareStatements());
  return store;
}

Status Store::PrepareStatements() {
  const std::initializer_list<std::pair<Statement*, const char*>> statements{
      {&begin_, "BEGIN"},
      {&commit_, "COMMIT"},
      {&put_job_, tables::Jobs::kPut},
      {&put_process_, tables::Processes::kPut},
      {&put_resource_, tables::Resources::kPut},
      {&put_hold_, tables::Holds::kPut},
      {&put_history_, tables::History::kPut},
      {&put_cursor_, "REPLACE INTO cursors (file, position) VALUES (:file, :position)"},
      {&erase_job_, "DELETE FROM jobs WHERE id = :id"},
      {&erase_process_, "DELETE FROM processes WHERE id = :id"},
      {&erase_resource_, "DELETE FROM resources WHERE id = :id"},
      {&erase_hold_, "DELETE FROM holds WHERE process = :process AND resource = :resource"},
      {&erase_cursor_, "DELETE FROM cursors WHERE file = :file"},
      {&trim_history_, "DELETE FROM history WHERE id <= (SELECT max(id) FROM history) - :rows"},
  };
  for (const auto& [statement, sql] : statements) {
    Result<Statement> prepared = database_.Prepare(sql);
    SHMWARDEN_TRY(prepared);
    *statement = std::move(*prepared);
  }
  return {};
}

Status Store::Commit(const Batch& batch) {
  Status status = Write(batch);
  if (status.ok()) return status;
  // SQLite has often rolled back already, and then this fails harmlessly.
  (void)database_.Execute("ROLLBACK");
  // The next try then has the whole log to itself.
  Checkpoint();
  return status;
}

Status Store::Write(const Batch& batch) {
  SHMWARDEN_TRY(begin_.Run());
  for (const Erasure& erasure : batch.erasures) {
    Statement& erase = erasure.table == Erasure::kResource  ? erase_resource_
                       : erasure.table == Erasure::kProcess ? erase_process_
                                                            : erase_job_;
    SHMWARDEN_TRY(erase.Run(With(":id", erasure.id)));
  }
  for (const JobRow* row : batch.jobs) SHMWARDEN_TRY(tables::Jobs::Put(put_job_, *row));
  for (const ProcessRow* row : batch.processes) {
    SHMWARDEN_TRY(tables::Processes::Put(put_process_, *row));
  }
  for (const ResourceRow* row : batch.resources) {
    SHMWARDEN_TRY(tables::Resources::Put(put_resource_, *row));
  }
  for (const HoldRow& hold : batch.holds) {
    SHMWARDEN_TRY(hold.count == 0 ? erase_hold_.Run(With(":process", hold.process_id),
                                                    With(":resource", hold.resource_id))
                                  : tables::Holds::Put(put_hold_, hold));
  }
  for (const auto& [file, position] : batch.cursors) {
    SHMWARDEN_TRY(position == 0
                      ? erase_cursor_.Run(With(":file", file))
                      : put_cursor_.Run(With(":file", file), With(":position", position)));
  }
  SHMWARDEN_TRY(WriteHistory(batch.history));
  return commit_.Run();
}

Status Store::WriteHistory(const std::vector<HistoryRow>& history) {
  if (history.empty()) return {};
  for (const HistoryRow& row : history) SHMWARDEN_TRY(tables::History::Put(put_history_, row));
  return trim_history_.Run(With(":rows", limits::kHistoryRows));
}

Result<Cursors> Store::Load(RowSink& sink) {
  SHMWARDEN_TRY(RestoreRows<tables::Jobs>(database_, sink));
  SHMWARDEN_TRY(RestoreRows<tables::Processes>(database_, sink));
  SHMWARDEN_TRY(RestoreRows<tables::Resources>(database_, sink));
  SHMWARDEN_TRY(RestoreRows<tables::Holds>(database_, sink));
  Cursors cursors;
  SHMWARDEN_TRY(Select(database_, "SELECT file, position FROM cursors", [&](Statement& row) {
    cursors[row.Get<std::string>("file")] = row.Get<uint64_t>("position");
  }));
  return cursors;
}

Result<std::vector<HistoryRow>> Store::History(const HistoryFilter& filter) {
  std::vector<HistoryRow> rows;
  const auto add = [&](Statement& row) { rows.push_back(tables::History::Read(row)); };
  SHMWARDEN_TRY(Select(database_, tables::History::kSelect, add, With(":after", filter.after),
                       With(":since", filter.since), With(":kind", NameOf(filter.kind)),
                       With(":name", Blob{filter.name}), With(":run", filter.run),
                       With(":limit", filter.limit)));
  return rows;
}

void Store::Checkpoint() { (void)database_.Execute("PRAGMA wal_checkpoint"); }

void Store::Shrink() {
  const Result<int64_t> free_pages = database_.Pragma("freelist_count");
  if (free_pages.ok() && *free_pages > 256) {
    (void)database_.Execute("PRAGMA incremental_vacuum(2048); PRAGMA wal_checkpoint");
  }
}

}  // namespace shmwarden
