// The store's reading half. A word that cannot be read never makes an object due.
#include "common/kinds/object_name.h"
#include "schema/journal_format.h"
#include "tracker/store/store.h"

namespace shmwarden {
namespace {

template <typename Enum>
Enum NextWord(Statement& row, Result<Enum> (*parse)(std::string_view)) {
  const Result<Enum> word = parse(row.Next<std::string>());
  return word.ok() ? *word : Enum{};
}

JobRow ReadJob(Statement& row) {
  return {row.Next<JobId>(), row.Next<std::string>(), row.Next<uint16_t>()};
}

ProcessRow ReadProcess(Statement& row) {
  ProcessRow process{row.Next<RowId>(),       {row.Next<int32_t>(), row.Next<uint64_t>()},
                     row.Next<std::string>(), row.Next<JobId>(),
                     row.Next<uint64_t>(),    row.Next<uint64_t>(),
                     row.Next<Ending>()};
  if (process.ending > Ending::kExec) process.ending = Ending::kNone;
  if (auto intent = journal::Decode(row.Next<std::string>(), 0)) process.intent = intent->message;
  return process;
}

ResourceRow ReadResource(Statement& row) {
  ResourceRow resource;
  resource.id = row.Next<RowId>();
  resource.kind = NextWord(row, ParseKind);
  resource.name = row.Next<std::string>();
  const auto identity = row.Next<std::string>();
  resource.identity = ParseIdentity(identity).value_or(Identity{});
  resource.owner_id = row.Next<RowId>();
  resource.job_id = row.Next<JobId>();
  resource.lifetime = NextWord(row, ParseLifetime);
  resource.kept = row.Next<bool>();
  resource.flags = row.Next<uint16_t>();
  resource.count = row.Next<uint32_t>();
  resource.registered = row.Next<SystemTime>();
  resource.origin = row.Next<std::string>();
  if (resource.lifetime == Lifetime::kDefault || resource.identity.known() == identity.empty() ||
      !IsNormalized(resource.kind, resource.name)) {
    resource.kind = Kind::kNone;
  }
  return resource;
}

HoldRow ReadHold(Statement& row) {
  return {row.Next<RowId>(), row.Next<RowId>(), row.Next<uint32_t>()};
}

HistoryRow ReadEntry(Statement& row) {
  return {row.Next<RowId>(),         row.Next<SystemTime>(),
          NextWord(row, ParseKind),  row.Next<std::string>(),
          row.Next<uint64_t>(),      row.Next<int32_t>(),
          row.Next<std::string>(),   row.Next<JobId>(),
          row.Next<uint64_t>(),      NextWord(row, ParseLifetime),
          NextWord(row, ParseCause), row.Next<int32_t>(),
          row.Next<std::string>()};
}

template <typename... Values>
Status Select(Database& database, const char* sql, const auto& each_row, const Values&... values) {
  Result<Statement> statement = database.Prepare(sql);
  SHMWARDEN_TRY(statement);
  return statement->Query(each_row, values...);
}

}  // namespace

Result<Cursors> Store::Load(RowSink& sink) {
  const auto restore = [&](const char* sql, auto read) {
    return Select(database_, sql, [&](Statement& row) { sink.Restore(read(row)); });
  };
  SHMWARDEN_TRY(restore("SELECT * FROM jobs ORDER BY id", ReadJob));
  SHMWARDEN_TRY(restore("SELECT * FROM processes ORDER BY id", ReadProcess));
  SHMWARDEN_TRY(restore("SELECT * FROM resources ORDER BY id", ReadResource));
  SHMWARDEN_TRY(restore("SELECT * FROM holds", ReadHold));
  Cursors cursors;
  SHMWARDEN_TRY(Select(database_, "SELECT * FROM cursors", [&](Statement& row) {
    const auto file = row.Next<std::string>();
    cursors[file] = row.Next<uint64_t>();
  }));
  return cursors;
}

Result<std::vector<HistoryRow>> Store::History(const HistoryFilter& filter) {
  std::vector<HistoryRow> rows;
  SHMWARDEN_TRY(Select(
      database_,
      "SELECT * FROM history WHERE id > ?1 AND time >= ?2 AND ?3 IN ('', kind)"
      " AND ?4 IN (x'', name) AND ?5 IN (0, run) ORDER BY id LIMIT ?6",
      [&](Statement& row) { rows.push_back(ReadEntry(row)); }, filter.after, filter.since,
      NameOf(filter.kind), Blob{filter.name}, filter.run, filter.limit));
  return rows;
}

}  // namespace shmwarden
