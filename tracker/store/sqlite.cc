#include "tracker/store/sqlite.h"

#include <sqlite3.h>

#include "common/base/text.h"

namespace shmwarden {
namespace {

Status Check(sqlite3* handle, int result) {
  if (result == SQLITE_OK) return {};
  // The statements are fixed, so a plain error means that the tables are not what they should be.
  const bool damaged =
      result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
  return Error{damaged ? kCorrupt : kStorage, Concat("SQLite: ", sqlite3_errmsg(handle))};
}

// A null pointer would bind NULL.
const char* DataOf(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Statement::Bind(int index, std::string_view text) {
  sqlite3_bind_text64(statement_.get(), index, DataOf(text), text.size(), nullptr, SQLITE_UTF8);
}

void Statement::Bind(int index, Blob blob) {
  sqlite3_bind_blob64(statement_.get(), index, DataOf(blob.bytes), blob.bytes.size(), nullptr);
}

void Statement::BindInteger(int index, int64_t value) {
  sqlite3_bind_int64(statement_.get(), index, value);
}

bool Statement::Step() {
  column_ = 0;
  return sqlite3_step(statement_.get()) == SQLITE_ROW;
}

Status Statement::Finish() {
  return Check(sqlite3_db_handle(statement_.get()), sqlite3_reset(statement_.get()));
}

int64_t Statement::NextInteger() { return sqlite3_column_int64(statement_.get(), column_++); }

std::string Statement::NextBytes() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column_));
  const auto size = static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column_++));
  return data == nullptr ? std::string() : std::string(data, size);
}

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Result<Database> Database::Open(const std::string& path) {
  sqlite3* handle = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int result = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  Database database;
  database.handle_.reset(handle);
  SHMWARDEN_TRY(Check(handle, result));
  // Closing writes nothing and unlinks nothing: the file may be a newer release's, the name may be
  // a successor's, and the log's reserved room must outlast us.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return database;
}

Status Database::Execute(const std::string& sql) {
  return Check(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Result<Statement> Database::Prepare(const char* sql) {
  sqlite3_stmt* statement = nullptr;
  SHMWARDEN_TRY(
      Check(handle_.get(), sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr)));
  return Statement(statement);
}

Result<int64_t> Database::Integer(const char* sql) {
  Result<Statement> statement = Prepare(sql);
  SHMWARDEN_TRY(statement);
  int64_t value = 0;
  SHMWARDEN_TRY(statement->Query([&](Statement& row) { value = row.Next<int64_t>(); }));
  return value;
}

Status Database::CopyFrom(Database& other) {
  sqlite3_backup* backup = sqlite3_backup_init(handle_.get(), "main", other.handle_.get(), "main");
  if (backup == nullptr) return Check(handle_.get(), sqlite3_errcode(handle_.get()));
  sqlite3_backup_step(backup, -1);
  return Check(handle_.get(), sqlite3_backup_finish(backup));
}

bool Database::HasMoved() {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

}  // namespace shmwarden
