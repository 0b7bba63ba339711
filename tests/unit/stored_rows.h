// All that a store holds, as it hands it back.
#pragma once

#include <tuple>
#include <vector>

#include "tests/unit/checks.h"
#include "tracker/store/store.h"

namespace shmwarden {

struct StoredRows final : RowSink {
  explicit StoredRows(Store& store) { cursors = Must(store.Load(*this)); }

  void Restore(JobRow row) override { jobs.push_back(std::move(row)); }
  void Restore(ProcessRow row) override { processes.push_back(std::move(row)); }
  void Restore(ResourceRow row) override { resources.push_back(std::move(row)); }
  void Restore(HoldRow row) override { holds.push_back(row); }

  std::vector<JobRow> jobs;
  std::vector<ProcessRow> processes;
  std::vector<ResourceRow> resources;
  std::vector<HoldRow> holds;
  Cursors cursors;
};

// So that rows can be compared whole, and printed when they differ.
inline auto FieldsOf(const JobRow& row) {
  return std::tuple(row.id, row.command, row.whole_tree, row.kill_orphans);
}

inline auto FieldsOf(const ProcessRow& row) {
  return std::tuple(row.id, row.key.pid, row.key.start, row.command, row.job_id, row.image, row.run,
                    row.ending, row.intent);
}

inline auto FieldsOf(const ResourceRow& row) {
  return std::tuple(row.id, row.name, row.origin, ToText(row.identity), row.owner_id, row.job_id,
                    row.registered, row.count, row.kind, row.terms, row.made, row.kept);
}

inline auto FieldsOf(const HoldRow& row) {
  return std::tuple(row.process_id, row.resource_id, row.count);
}

// Without the id, which the store chooses.
inline auto FieldsOf(const HistoryRow& row) {
  return std::tuple(row.time, row.kind, row.name, row.bytes, row.owner_pid, row.owner_command,
                    row.job, row.run, row.lifetime, row.cause, row.cause_pid, row.origin);
}

}  // namespace shmwarden
