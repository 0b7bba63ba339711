#include "tracker/store/sqlite.h"
#include <fmt/format.h>

#include <sqlite3.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "common/base/text.h"

namespace shmwarden {
namespace {

Status Check(sqlite3* handle, int result) {
  if (result == SQLITE_OK) return {};
  // The statements are fixed, so a plain error means that the tables are not what they should be.
  const bool damaged =
      result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
  return Error{damaged ? kCorrupt : kStorage, fmt::format("SQLite: {}", sqlite3_errmsg(handle))};
}

// SQLite would replace each link in a path by its target. That would turn a path through a checked
// handle back into a plain one, which it uses again whenever it opens a file beside the database.
const char* LiteralPaths() {
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs copy = *sqlite3_vfs_find(nullptr);
    copy.zName = "literal-paths";
    copy.xFullPathname = [](sqlite3_vfs*, const char* path, int room, char* out) {
      return snprintf(out, static_cast<size_t>(room), "%s", path) < room ? SQLITE_OK
                                                                         : SQLITE_CANTOPEN;
    };
    return copy;
  }();
  sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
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

size_t Statement::CountParameters() const {
  return static_cast<size_t>(sqlite3_bind_parameter_count(statement_.get()));
}

int Statement::FindParameter(const char* name, int guess) const {
  if (strcmp(sqlite3_bind_parameter_name(statement_.get(), guess), name) == 0) return guess;
  const int index = sqlite3_bind_parameter_index(statement_.get(), name);
  SHMWARDEN_CHECK(index != 0);
  return index;
}

int Statement::FindColumn(std::string_view name) {
  if (columns_.empty()) {
    for (int index = 0; index < sqlite3_column_count(statement_.get()); ++index) {
      columns_.emplace_back(sqlite3_column_name(statement_.get(), index));
    }
  }
  size_t index = next_column_ < columns_.size() ? next_column_ : 0;
  if (columns_[index] != name) index = std::ranges::find(columns_, name) - columns_.begin();
  SHMWARDEN_CHECK(index < columns_.size());
  next_column_ = index + 1;
  return static_cast<int>(index);
}

bool Statement::Step() { return sqlite3_step(statement_.get()) == SQLITE_ROW; }

Status Statement::Finish() {
  return Check(sqlite3_db_handle(statement_.get()), sqlite3_reset(statement_.get()));
}

int64_t Statement::IntegerAt(int column) { return sqlite3_column_int64(statement_.get(), column); }

std::string Statement::BytesAt(int column) {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  const auto size = static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column));
  return data == nullptr ? std::string() : std::string(data, size);
}

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Result<Database> Database::Open(const std::string& path) {
  sqlite3* handle = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int result = sqlite3_open_v2(path.c_str(), &handle, flags, LiteralPaths());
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

Result<int64_t> Database::Pragma(const char* name) {
  Result<Statement> statement = Prepare(fmt::format("PRAGMA {}", name).c_str());
  SHMWARDEN_TRY(statement);
  int64_t value = 0;
  SHMWARDEN_TRY(statement->Query([&](Statement& row) { value = row.Get<int64_t>(name); }));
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
