// Which job this process belongs to. It opens one when it first needs one, or inherits it: by a
// fork, through a descriptor, or under `run --native` through the environment.
//
// A member that has changed its user or its namespaces has another tracker, and is a guest there.
// It holds a copy of the job's file in that scope, and also the job's first file. That one is all
// that the members have in common, so their unregisters go through it, and each guest's tracker
// reads it.
#pragma once

#include <optional>

#include "libclient/link/job_file.h"
#include "libclient/link/tracker_link.h"
#include "schema/changes.h"

namespace shmwarden {

class JobMembership {
 public:
  // For the start of a process. A worker uses its job's tracker if it can.
  StatePlace ChoosePlace() const;
  // Takes hold of the job in that tracker's scope.
  void SettleIn(TrackerLink& link);
  // Whether the path of its scope now leads elsewhere, as under a new /dev/shm.
  bool HasMovedAway() const { return IsOfAnotherView() && !file_->IsInPlace(); }

  // Nothing if there is no job, or if its file is lost, in which case this process leaves it.
  std::optional<int> Descriptor();
  // With this process as its main process. Returns the descriptor.
  Result<int> OpenNew(const StatePlace& place, bool whole_tree);
  Status Inherit(int fd);

  // The job's first file if that is to be had, so that their unregisters reach every tracker.
  std::optional<int> DescriptorForWorkers(bool reserve_for_lines);
  // Any member can keep the job's objects, whichever tracker has them.
  void PassOn(const op::Unregister& unregister, bool has_told_ours) const;
  bool IsOfAnotherView() const { return file_ && file_->IsOfAnotherView(); }
  JobId id() const { return file_ ? file_->id() : 0; }
  // What this process tells the tracker of itself.
  op::Join JoinRecord() const;

 private:
  void OpenCopy(const StatePlace& place, JobId job);

  std::optional<JobFile> file_;
  std::optional<JobFile> first_file_;  // If that is another tracker's.
  bool whole_tree_ = false;
};

}  // namespace shmwarden
