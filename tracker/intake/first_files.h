// The first files of the jobs that are guests in this scope. Such a file is another tracker's, but
// it is the only way in which the job's members elsewhere can keep an object that we have on
// record.
//
// Nothing about them is stored. Each tracker reads one from its start, and where it cannot read
// all, it reports that a record of that job is lost.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/sys/file_identity.h"
#include "common/sys/owned_dir.h"
#include "tracker/intake/mount_views.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class FirstFiles {
 public:
  // `directory` has the guests' copies, and the links to their first files.
  FirstFiles(const OwnedDir& directory, const MountViews& views)
      : directory_(directory), views_(views) {}

  // The job has a first file, whether or not we can get at it. `copy` is its file in our scope.
  void Expect(JobId job, const Inode& copy);
  // The job must be expected. Any file but its original is dropped.
  void Add(JobId job, Fd file);
  size_t size() const { return guests_.size(); }
  // The descriptors that have been added since the last call.
  std::vector<int> TakeNew();

  // All that has been written so far.
  void Read(Records& records);
  bool IsHeld(JobId job) const;
  // Also removes its link.
  void Remove(JobId job);

 private:
  struct Guest {
    Inode copy;
    Fd file;
    uint64_t read = 0;
    bool is_new = false;
    // How many reads must still report a loss.
    int reads_in_doubt = 0;
    // The job's newcomers write to a copy of its file, which we cannot read.
    bool has_been_replaced = false;
  };

  static bool CanBeTrusted(Guest& guest, uint64_t size);
  // Says whether it has missed nothing.
  bool ReadLines(JobId job, Guest& guest, uint64_t size, Records& records) const;

  const OwnedDir& directory_;
  const MountViews& views_;
  std::map<JobId, Guest> guests_;
};

}  // namespace shmwarden
