#include "tracker/store/store.h"

#include "common/base/text.h"
#include "schema/bounds.h"
#include "schema/journal_format.h"
#include "schema/migrations.h"

namespace shmwarden {
namespace {

// With an exclusive lock SQLite needs no shared-memory file, and a short log stays within the room
// reserved for it. Only a reboot could lose an unsynced write, and that takes the segments too.
constexpr const char* kSettings =
    "PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY; PRAGMA cache_size=-512;"
    "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=64; PRAGMA journal_size_limit=524288;";

Status Migrate(Database& database, const std::string& path) {
  SHMWARDEN_TRY(database.Execute("PRAGMA locking_mode=EXCLUSIVE"));
  const Result<int64_t> version = database.Integer("PRAGMA user_version");
  SHMWARDEN_TRY(version);
  if (*version < 0) return Error{kCorrupt, "its format version is negative"};
  if (static_cast<size_t>(*version) > kMigrations.size()) {
    return Error{kTooNew,
                 Concat("the database ", Quoted(path), " has format ", *version,
                        ", from a newer release, and this one reads up to ", kMigrations.size(),
                        "; upgrade shmwarden, or set SHMWARDEN_DIR ", "to another directory")};
  }
  if (*version == 0) SHMWARDEN_TRY(database.Execute("PRAGMA auto_vacuum=INCREMENTAL"));
  SHMWARDEN_TRY(database.Execute(kSettings));
  for (auto step = static_cast<size_t>(*version); step < kMigrations.size(); ++step) {
    SHMWARDEN_TRY(database.Execute(
        Concat("BEGIN;", kMigrations.at(step), ";PRAGMA user_version=", step + 1, ";COMMIT")));
  }
  return {};
}

std::string EncodeIntent(const std::optional<Message>& intent) {
  if (!intent) return "";
  journal::Buffer buffer;
  return {buffer.data(), journal::Encode(*intent, {}, 0, buffer)};
}

}  // namespace

Result<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  Result<Database> database = Database::Open(path);
  SHMWARDEN_TRY(database);
  SHMWARDEN_TRY(Migrate(*database, path));
  std::unique_ptr<Store> store(new Store(std::move(*database)));
  SHMWARDEN_TRY(store->PrepareStatements());
  return store;
}

Status Store::PrepareStatements() {
  const std::initializer_list<std::pair<Statement*, const char*>> statements{
      {&begin_, "BEGIN"},
      {&commit_, "COMMIT"},
      {&put_job_, "REPLACE INTO jobs VALUES (?,?,?)"},
      {&put_process_, "REPLACE INTO processes VALUES (?,?,?,?,?,?,?,?,?)"},
      {&put_resource_, "REPLACE INTO resources VALUES (?,?,?,?,?,?,?,?,?,?,?,?)"},
      {&put_hold_, "REPLACE INTO holds VALUES (?,?,?)"},
      {&put_history_, "INSERT INTO history VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?,?)"},
      {&put_cursor_, "REPLACE INTO cursors VALUES (?,?)"},
      {&erase_job_, "DELETE FROM jobs WHERE id=?"},
      {&erase_process_, "DELETE FROM processes WHERE id=?"},
      {&erase_resource_, "DELETE FROM resources WHERE id=?"},
      {&erase_hold_, "DELETE FROM holds WHERE process=? AND resource=?"},
      {&erase_cursor_, "DELETE FROM cursors WHERE file=?"},
      {&trim_history_, "DELETE FROM history WHERE id <= (SELECT max(id) FROM history) - ?"},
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
  // SQLite has often rolled back already, and then this fails harmlessly.
  if (!status.ok()) (void)database_.Execute("ROLLBACK");
  return status;
}

Status Store::Write(const Batch& batch) {
  SHMWARDEN_TRY(begin_.Run());
  for (const Erasure& erasure : batch.erasures) {
    Statement& erase = erasure.table == Erasure::kResource  ? erase_resource_
                       : erasure.table == Erasure::kProcess ? erase_process_
                                                            : erase_job_;
    SHMWARDEN_TRY(erase.Run(erasure.id));
  }
  for (const JobRow* job : batch.jobs) {
    SHMWARDEN_TRY(put_job_.Run(job->id, Blob{job->command}, job->flags));
  }
  for (const ProcessRow* row : batch.processes) {
    SHMWARDEN_TRY(put_process_.Run(row->id, row->key.pid, row->key.start, Blob{row->command},
                                   row->job_id, row->image, row->run, static_cast<int>(row->ending),
                                   Blob{EncodeIntent(row->intent)}));
  }
  for (const ResourceRow* row : batch.resources) {
    SHMWARDEN_TRY(put_resource_.Run(row->id, NameOf(row->kind), Blob{row->name},
                                    ToText(row->identity), row->owner_id, row->job_id,
                                    NameOf(row->lifetime), row->kept, row->flags, row->count,
                                    row->registered, Blob{row->origin}));
  }
  for (const HoldRow& hold : batch.holds) {
    SHMWARDEN_TRY(hold.count == 0 ? erase_hold_.Run(hold.process_id, hold.resource_id)
                                  : put_hold_.Run(hold.process_id, hold.resource_id, hold.count));
  }
  for (const auto& [file, position] : batch.cursors) {
    SHMWARDEN_TRY(position == 0 ? erase_cursor_.Run(file) : put_cursor_.Run(file, position));
  }
  SHMWARDEN_TRY(WriteHistory(batch.history));
  return commit_.Run();
}

Status Store::WriteHistory(const std::vector<HistoryRow>& history) {
  if (history.empty()) return {};
  for (const HistoryRow& row : history) {
    SHMWARDEN_TRY(put_history_.Run(row.time, NameOf(row.kind), Blob{row.name}, row.bytes,
                                   row.owner_pid, Blob{row.owner_command}, row.job, row.run,
                                   NameOf(row.lifetime), NameOf(row.cause), row.cause_pid,
                                   Blob{row.origin}));
  }
  return trim_history_.Run(limits::kHistoryRows);
}

void Store::Shrink() {
  const Result<int64_t> free_pages = database_.Integer("PRAGMA freelist_count");
  if (free_pages.ok() && *free_pages > 256) {
    (void)database_.Execute("PRAGMA incremental_vacuum(2048); PRAGMA wal_checkpoint");
  }
}

}  // namespace shmwarden
