#include "tracker/usage/user_records.h"

#include <algorithm>

namespace shmwarden {
namespace {

constexpr size_t kBytesOnALine = size_t{256} << 10;
// A short line can stand for many rows, and each takes far more room than its text.
constexpr size_t kMostRowsOfAUser = 1'000'000;

// A line is a word, a space, and what would be a page of the tracker's answer.
template <typename Row>
void WritePages(std::string_view word, std::string_view key, const std::vector<Row>& rows,
                const std::function<void(std::string_view)>& print) {
  for (auto next = rows.begin(); next != rows.end();) {
    std::string line = std::string(word) + ' ';
    JsonWriter json(line);
    json.Open('{').Key(key).Open('[');
    while (next != rows.end() && line.size() < kBytesOnALine) Write(json, *next++);
    json.Close(']').Close('}');
    print(line + '\n');
  }
}

void AddResources(std::vector<ResourceView>& rows, std::string_view line, size_t& names_read) {
  for (ResourceView& row : ReadResources(line).rows) {
    names_read += 1 + row.alike.size() + row.attachers.size();
    if (names_read > kMostRowsOfAUser || !IsValid(row.kind) || !IsNormalized(row.kind, row.name))
      continue;
    std::erase_if(row.alike,
                  [&](const std::string& name) { return !IsNormalized(row.kind, name); });
    rows.push_back(std::move(row));
  }
}

void AddJobs(std::vector<JobView>& rows, std::string_view line, size_t& names_read) {
  for (JobView& row : ReadJobs(line).rows) {
    names_read += 1 + row.members.size();
    if (names_read <= kMostRowsOfAUser) rows.push_back(std::move(row));
  }
}

}  // namespace

void WriteLines(const UserRecords& records, const std::function<void(std::string_view)>& print) {
  std::string line = "status ";
  JsonWriter json(line);
  WriteFields(json.Open('{'), records.status);
  print(line + "}\n");
  WritePages("resources", "resources", records.resources, print);
  WritePages("in-containers", "resources", records.in_containers, print);
  WritePages("jobs", "jobs", records.jobs, print);
}

void ReadLineInto(UserRecords& records, std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(word.size());
  if (word == "status") records.status = ReadStatus(line);
  if (word == "resources") AddResources(records.resources, line, records.names_read);
  if (word == "in-containers") AddResources(records.in_containers, line, records.names_read);
  if (word == "jobs") AddJobs(records.jobs, line, records.names_read);
}

}  // namespace shmwarden
