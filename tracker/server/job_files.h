// The job files of one scope: their locks, which tell whether a job has workers that the tracker
// does not know, and the lines that workers without the shim write to them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/sys/fd.h"
#include "tracker/core/core.h"
#include "tracker/server/storage.h"

namespace shmwarden {

class JobFiles {
 public:
  struct Line {
    JobId job = 0;
    WorkerChange change;
    bool born_in_job = false;
  };

  JobFiles(std::string directory, Core& core, Storage& storage)
      : directory_(std::move(directory)), core_(core), storage_(storage) {}

  // Up to so many are kept open, so that they outlast a deletion of the state directory.
  void KeepOpen(size_t most_descriptors) { most_descriptors_ = most_descriptors; }
  // The file is new, or has been written to. `cursor` is how far the store has applied it.
  void Notice(const std::string& leaf, uint64_t cursor = 0);
  std::vector<Line> ReadLines();
  bool HasUnread() const { return !unread_.empty(); }
  // True also of a job that has no file.
  bool IsFree(JobId job);
  // REQUIRES: the file was seen to be free before the lines were last read.
  void End(JobId job);
  // After a commit: frees what has been read, and removes the files of jobs that have ended.
  void Release();
  std::string PathOf(JobId job) const { return directory_ + "/" + JobText(job); }

 private:
  struct File {
    Fd fd;
    uint64_t read = 0;
  };

  Fd Reopen(JobId job) const;
  bool Read(JobId job, File& file, std::vector<Line>& lines);

  std::string directory_;
  Core& core_;
  Storage& storage_;
  size_t most_descriptors_ = 0;
  std::map<JobId, File> files_;
  std::set<JobId> unread_;
  std::set<JobId> unreleased_;
  std::set<JobId> ended_;
};

}  // namespace shmwarden
