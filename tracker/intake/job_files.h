// The job files of one scope: their locks, which tell whether a job has workers that the tracker
// does not know, and the lines that their members write to them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/sys/state_dir.h"
#include "tracker/intake/arrivals.h"
#include "tracker/intake/first_files.h"
#include "tracker/intake/mount_views.h"
#include "tracker/intake/sources.h"

namespace shmwarden {

class JobFiles {
 public:
  // Up to `most_descriptors` are kept open, so that they outlast a deletion of the directory.
  JobFiles(const OwnedDir& directory, const StatePlace& place, const MountViews& views,
           size_t most_descriptors)
      : directory_(directory), place_(place), views_(views), most_descriptors_(most_descriptors) {}

  // The file is new, or has been written to. `cursor` is how far the store has applied it.
  void Notice(const std::string& leaf, uint64_t cursor = 0);
  void NoticeAll(const Cursors& cursors = {});
  bool HasFile(const std::string& leaf) const;
  // From a guest. Any other descriptor is closed.
  void TakeFirstFile(Fd file);
  std::vector<int> TakeNewFirstFiles() { return first_files_.TakeNew(); }
  void Read(Records& records, Cursors& moved);
  bool HasUnread() const { return !unread_.empty() || !new_jobs_.empty(); }
  bool HasUnread(JobId job) const { return unread_.contains(job); }

  // A file has been closed, or has just been found, so its job may have ended.
  void Suspect() { suspected_ = true; }
  bool TakeSuspected() { return std::exchange(suspected_, false); }
  enum class Evidence : uint8_t {
    kHeld,  // Or that cannot be ruled out.
    kFree,
    kFreeHere,  // Its file is in another scope, and none of its processes in ours holds the copy.
    kNone,      // It has no file, or only one in place of a lost one.
  };
  Evidence Probe(JobId job);
  // Whether the workers or forks of the process that had that pid may still hold the file.
  bool MayBeHeldForWorkersOf(JobId job, int32_t pid) const;
  // A job can reach into a container.
  bool IsHeldInAnotherScope(JobId job) const;
  // The processes that have it open for writing, or mapped. One that only reads it is no worker.
  std::vector<ProcessKey> FindHolders(JobId job) const;

  // The job has ended, and all its lines have been read.
  void Finish(JobId job);
  // Frees what has been read, and removes the files of jobs that have ended.
  void Release(Cursors& moved);

 private:
  struct File {
    Fd fd;
    uint64_t read = 0;
    std::optional<Arrivals::Mark> first_seen = {};
  };

  bool HasDescriptorToSpare() const;
  void MarkNewJobs();
  Fd Reopen(JobId job) const;
  bool ReportsALoss(JobId job, const Fd& fd, const struct statx& facts) const;
  bool ReadFile(JobId job, File& file, Records& records, Cursors& moved);
  bool Remove(JobId job, Cursors& moved);
  void FreeRoom(JobId job, const File& file) const;

  const OwnedDir& directory_;
  const StatePlace& place_;
  const MountViews& views_;
  size_t most_descriptors_;
  std::map<JobId, File> files_;
  FirstFiles first_files_{directory_, views_};
  Arrivals arrivals_;
  std::vector<JobId> new_jobs_;
  std::set<JobId> unmarked_;
  std::set<JobId> unread_;
  std::set<JobId> unreleased_;
  std::set<JobId> ended_;
  std::set<JobId> deleted_;  // No event says when these are written to.
  bool suspected_ = false;
};

}  // namespace shmwarden
