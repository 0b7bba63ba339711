// Which job this process belongs to. It opens one when it first needs one, or inherits it: by a
// fork, through a descriptor, or under `run --native` through the environment.
#pragma once

#include <optional>

#include "libclient/link/job_file.h"
#include "schema/changes.h"

namespace shmwarden {

class JobMembership {
 public:
  // These two are for the start of a process. A worker uses its job's tracker, unless it has since
  // changed its user or its namespaces. Then it has another tracker, and stays in the job there.
  StatePlace ChoosePlace() const;
  void SettleIn(const StatePlace& place);

  // Nothing if there is no job, or if its file is lost, in which case this process leaves it.
  std::optional<int> Descriptor();
  // With this process as its main process. Returns the descriptor.
  Result<int> OpenNew(const StatePlace& place, bool whole_tree);
  // Refuses the job of any tracker but the one at `place`, if that is given.
  Status Inherit(int fd, const StatePlace* place);

  void ReserveForLines() const {
    if (file_) file_->ReserveForLines();
  }
  // Any member can keep the job's objects, also one that has another tracker or reaches none. So
  // this writes to each file of the job that it holds, as a worker without the shim does, unless
  // that file's tracker has been told already.
  void PassOn(const op::Unregister& unregister, bool has_told_ours);
  bool IsOfAnotherView() const { return file_ && file_->IsOfAnotherView(); }
  JobId id() const { return file_ ? file_->id() : 0; }
  // What this process tells the tracker of itself.
  op::Join JoinRecord() const;

 private:
  std::optional<JobFile> file_;
  std::optional<JobFile> first_file_;  // If that is another tracker's.
  bool whole_tree_ = false;
};

}  // namespace shmwarden
