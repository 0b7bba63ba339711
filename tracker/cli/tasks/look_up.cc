#include "tracker/cli/tasks/look_up.h"

#include <fmt/format.h>

#include "common/base/text.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/records.h"
#include "tracker/cli/survey.h"
#include "tracker/cli/tasks/tasks.h"

namespace shmwarden {
namespace {

Status FindResource(Remote& remote, const Neighbours& neighbours, const ObjectName& object,
                    ObjectRecord& record) {
  const auto own = remote.Resources({.kind = object.kind, .name = object.name});
  SHMWARDEN_TRY(own);
  if (!own->empty()) record.resource = own->front();
  for (const auto* rows : {&neighbours.siblings, &neighbours.in_containers}) {
    for (const ResourceView& theirs : *rows) {
      if (record.resource || KeyOf(theirs.kind, theirs.name) != KeyOf(object.kind, object.name))
        continue;
      record.resource = theirs;
      record.is_in_other_scope = true;
      record.is_in_container = rows == &neighbours.in_containers;
    }
  }
  return {};
}

Result<ObjectRecord> LookUpOne(Remote& remote, const Neighbours& neighbours,
                               const ObjectName& object) {
  ObjectRecord record;
  SHMWARDEN_TRY(FindResource(remote, neighbours, object, record));
  const auto history = remote.History({.kind = object.kind, .name = object.name});
  SHMWARDEN_TRY(history);
  if (!history->empty()) record.last_removal = history->back();
  std::string path = IsNamedByPath(object.kind) ? object.name : "/";
  while (!record.outer && (path = ParentOf(path)) != "/") {
    ObjectRecord above;
    SHMWARDEN_TRY(FindResource(remote, neighbours, {Kind::kDir, path}, above));
    if (above.resource && above.resource->owner.pid != 0) record.outer = above.resource;
  }
  return record;
}

// A line is the object's place in the list, a word, and a page with one row.
template <typename Row>
void PrintRecordLine(size_t index, std::string_view word, std::string_view key,
                     const std::optional<Row>& row) {
  if (!row) return;
  std::string line = fmt::format("{} {} ", index, word);
  JsonWriter json(line);
  Write(json.Open('{').Key(key).Open('['), *row);
  Print(line + "]}\n");
}

template <typename Row>
std::optional<Row> OnlyRowOf(Page<Row> page) {
  const bool is_sound = page.rows.size() == 1 && IsValid(page.rows[0].kind) &&
                        IsNormalized(page.rows[0].kind, page.rows[0].name);
  return is_sound ? std::optional(std::move(page.rows[0])) : std::nullopt;
}

void ReadRecordLine(std::vector<ObjectRecord>& records, std::string_view line) {
  const std::vector<std::string_view> words = Split(line.substr(0, line.find('{')), ' ');
  const auto index = words.size() == 3 ? ParseNumber<size_t>(words[0]) : std::nullopt;
  if (!index || *index >= records.size()) return;
  ObjectRecord& record = records[*index];
  line.remove_prefix(words[0].size() + words[1].size() + 2);
  if (words[1] == "removal") {
    record.last_removal = OnlyRowOf(ReadHistory(line));
  } else if (words[1] == "outer") {
    record.outer = OnlyRowOf(ReadResources(line));
  } else {
    record.resource = OnlyRowOf(ReadResources(line));
    record.is_in_container = words[1] == "container";
  }
}

}  // namespace

Result<std::vector<ObjectRecord>> LookUpOwn(Remote& remote, const std::vector<ObjectName>& objects,
                                            bool is_for_root) {
  const Neighbours neighbours = AskNeighbours({.in_every_root = is_for_root});
  std::vector<ObjectRecord> records;
  for (const ObjectName& object : objects) {
    Result<ObjectRecord> record = LookUpOne(remote, neighbours, object);
    SHMWARDEN_TRY(record);
    records.push_back(std::move(*record));
  }
  return records;
}

// Its words are a kind and a name for each object.
Status LookUpTask(const TaskWords& words) {
  std::vector<ObjectName> objects;
  for (size_t index = 1; index + 1 < words.size(); index += 2) {
    const Result<Kind> kind = ParseKind(words[index]);
    if (!kind.ok() || !IsNormalized(*kind, words[index + 1]))
      return Error{kBadRequest, "the task has a bad name"};
    objects.push_back({*kind, words[index + 1]});
  }
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  SayTrackerHasAnswered();
  const Result<std::vector<ObjectRecord>> records =
      LookUpOwn(*remote, objects, /*is_for_root=*/true);
  SHMWARDEN_TRY(records);
  for (size_t index = 0; index < records->size(); ++index) {
    const ObjectRecord& record = records->at(index);
    PrintRecordLine(index, record.is_in_container ? "container" : "resource", "resources",
                    record.resource);
    PrintRecordLine(index, "outer", "resources", record.outer);
    PrintRecordLine(index, "removal", "history", record.last_removal);
  }
  return {};
}

LookedUp LookUpFor(const std::set<uint32_t>& users, const std::vector<ObjectName>& objects) {
  TaskWords words{kLookUpTask};
  for (const ObjectName& object : objects)
    words.insert(words.end(), {std::string(NameOf(object.kind)), object.name});
  LookedUp found;
  for (const uint32_t uid : users) found.records[uid].resize(objects.size());
  found.failures = RunTasks(
      users, {words, kTimeToAnswer},
      [&](uint32_t uid, std::string_view line) { ReadRecordLine(found.records[uid], line); });
  return found;
}

}  // namespace shmwarden
