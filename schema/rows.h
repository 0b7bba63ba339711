// What the core hands to the store, and gets back after a restart. One struct for each table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/changes.h"
#include "schema/model.h"

namespace shmwarden {

using RowId = uint64_t;

enum class Ending : uint8_t { kNone, kDied, kExec };

struct ProcessRow {
  RowId id = 0;
  ProcessKey key;
  std::string command;
  JobId job_id = 0;
  uint64_t image = 0;
  uint64_t run = 0;
  Ending ending = Ending::kNone;
  std::optional<op::Intend> intent;
  Placement placement;
};

struct JobRow {
  JobId id = 0;
  std::string command;
  bool whole_tree = false;
  bool kill_orphans = false;
  bool ended = false;
  bool has_no_file = false;    // It stands for one process that has never opened a job.
  bool has_lines = false;      // Workers without the shim write to its file.
  bool outlives_file = false;  // It was found to have a process that does not hold its file.
  // It stands for a run, and holds what is to last as long as that. Unless it is also a whole tree,
  // the run's processes are not its members, and have jobs of their own.
  bool is_run = false;
  bool main_succeeded = false;  // Its main process has left with status 0.

  bool operator==(const JobRow&) const = default;
};

struct ResourceRow {
  RowId id = 0;
  std::string name;
  std::string origin;
  Identity identity;  // Unknown while the object is only expected.
  RowId owner_id = 0;
  JobId job_id = 0;
  SystemTime registered;
  uint32_t count = 0;
  Kind kind = Kind::kNone;
  Terms terms = {Lifetime::kCreator};
  bool made = false;  // Its owner created it, or took it over, and did not only claim it.
  bool kept = false;
  Doubt doubt = Doubt::kNone;  // Only if it is kept.
  bool abandoned = false;      // It fell due in a scope of which only free locks told the end.
  bool left = false;           // It is its job's only because its owner has exited or called exec.

  ObjectName object() const { return {kind, name}; }
};

struct HoldRow {
  RowId process_id = 0;
  RowId resource_id = 0;
  uint32_t count = 0;  // In a batch, 0 erases the row.
};

struct HistoryRow {
  RowId id = 0;
  SystemTime time;
  Kind kind = Kind::kNone;
  std::string name;
  uint64_t bytes = 0;
  int32_t owner_pid = 0;
  std::string owner_command;
  JobId job = 0;
  uint64_t run = 0;
  Lifetime lifetime = Lifetime::kCreator;
  Cause cause = Cause::kOwnerDied;
  int32_t cause_pid = 0;  // Whose end made it due; 0 if not known.
  std::string origin;
  Placement placement;  // The owner's.
};

// How far each journal and job file has been applied, by file name. In a batch, 0 erases the row.
using Cursors = std::map<std::string, uint64_t>;

inline uint64_t CursorOf(const Cursors& cursors, const std::string& file) {
  const auto found = cursors.find(file);
  return found == cursors.end() ? 0 : found->second;
}

struct Erasure {
  enum Table : uint8_t { kResource, kProcess, kJob };
  Table table;
  uint64_t id;
};

// One transaction. The pointers are valid until the core is next changed.
struct Batch {
  std::vector<Erasure> erasures;  // Applied first.
  std::vector<const ProcessRow*> processes;
  std::vector<const JobRow*> jobs;
  std::vector<const ResourceRow*> resources;
  std::vector<HoldRow> holds;
  std::vector<HistoryRow> history;
  Cursors cursors;

  // Cursors alone are not worth a commit: records that changed nothing can be read twice.
  bool empty() const {
    return erasures.empty() && processes.empty() && jobs.empty() && resources.empty() &&
           holds.empty() && history.empty();
  }
};

// Takes the stored rows one at a time, in this order, and those of one table by rising id.
class RowSink {
 public:
  virtual ~RowSink() = default;
  virtual void Restore(JobRow row) = 0;
  virtual void Restore(ProcessRow row) = 0;
  virtual void Restore(ResourceRow row) = 0;
  virtual void Restore(HoldRow row) = 0;
};

}  // namespace shmwarden
