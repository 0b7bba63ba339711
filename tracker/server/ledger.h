// All that one scope has on record: its database, its journals and its job files, brought together
// in one core. The tracker keeps one for its own scope, and opens another to sweep an abandoned
// one.
#pragma once

#include <cstdint>

#include "common/sys/state_dir.h"
#include "tracker/core/core.h"
#include "tracker/server/job_files.h"
#include "tracker/server/journals.h"
#include "tracker/server/storage.h"

namespace shmwarden {

struct Ledger {
  Ledger(const StateDir& scope, SystemHost& host);

  // Loads the database, and finds the files.
  Status Open();
  void FindFiles(const Cursors& cursors = {});
  // Applies what was written up to `cutoff`, on the monotonic clock.
  void CatchUp(SteadyTime cutoff);
  Status Commit();

  const StateDir dir;
  Core core;
  Storage storage;
  Journals journals;
  JobFiles job_files;
};

}  // namespace shmwarden
