// What one user's trackers have on record, and the lines in which a task passes that to root.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "schema/views.h"

namespace shmwarden {

struct UserRecords {
  uint32_t uid = 0;
  StatusView status;
  std::vector<ResourceView> resources;
  std::vector<ResourceView> in_containers;  // Their pids are of other namespaces.
  std::vector<JobView> jobs;
  size_t names_read = 0;
  std::string failure;  // Why the rest may be missing, in printable text.
};

// Each line goes to `print`, with its newline.
void WriteLines(const UserRecords& records, const std::function<void(std::string_view)>& print);
// A row that no tracker could have written is dropped.
void ReadLineInto(UserRecords& records, std::string_view line);

// Calls `visit` with each name that a row of a brief list stands for.
void ForEachName(const ResourceView& row, const auto& visit) {
  visit(row.name);
  for (const std::string& name : row.alike) visit(name);
}

}  // namespace shmwarden
