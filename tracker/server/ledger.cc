#include "tracker/server/ledger.h"

#include "common/base/clock.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

Ledger::Ledger(const StateDir& scope, SystemHost& host)
    : dir(scope),
      core(host, host),
      storage(scope.database(), core),
      journals(scope.journals(), core, host, storage),
      job_files(scope.jobs(), core, storage) {}

Status Ledger::Open() {
  const auto heartbeat = StatAt(AT_FDCWD, dir.tracker_lock().c_str());
  core.SetBlindSince(heartbeat ? ToSystemTime(heartbeat->stx_mtime) : SystemTime());
  const Result<Cursors> cursors = storage.Load();
  SHMWARDEN_TRY(cursors);
  FindFiles(*cursors);
  for (const auto& [leaf, position] : *cursors) {
    if (!Exists(dir.journals() + "/" + leaf) && !Exists(dir.jobs() + "/" + leaf)) {
      storage.MoveCursor(leaf, 0);
    }
  }
  journals.SuspectAll();
  return {};
}

void Ledger::FindFiles(const Cursors& cursors) {
  const auto cursor = [&](const std::string& leaf) {
    const auto found = cursors.find(leaf);
    return found == cursors.end() ? 0 : found->second;
  };
  for (const std::string& leaf : List(dir.journals())) journals.Add(leaf, cursor(leaf));
  for (const std::string& leaf : List(dir.jobs())) job_files.Notice(leaf, cursor(leaf));
}

void Ledger::CatchUp(SteadyTime cutoff) {
  const std::vector<JobFiles::Line> lines = job_files.ReadLines();
  const auto apply = [&](const JobFiles::Line& line) {
    core.ApplyFromWorker(line.job, line.change, line.born_in_job, SystemNow());
  };
  // Lines carry no time. A register that can be applied twice also goes ahead of the journals, so
  // that a parent's unregister finds it.
  for (const JobFiles::Line& line : lines) {
    const auto* claim = std::get_if<op::Register>(&line.change);
    if (claim != nullptr && !claim->terms.counted) apply(line);
  }
  journals.Apply(cutoff);
  for (const JobFiles::Line& line : lines) apply(line);
}

Status Ledger::Commit() {
  Status status = storage.Commit();
  journals.Release();
  job_files.Release();
  return status;
}

}  // namespace shmwarden
