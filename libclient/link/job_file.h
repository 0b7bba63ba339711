// This process's hold on its job. The job lasts while anyone has the file open.
#pragma once

#include <optional>
#include <string>

#include "common/sys/file_identity.h"
#include "common/sys/mount_view.h"
#include "common/sys/state_dir.h"
#include "schema/changes.h"
#include "schema/job_file_marks.h"
#include "schema/state_names.h"

namespace shmwarden {

class JobFile {
 public:
  // With this process as its main process.
  static Result<JobFile> Create(const StatePlace& place, JobFileMode mode = JobFileMode::kOriginal);
  // If the file is not to be had, because it has been deleted or is in another scope, this makes a
  // copy. The tracker then looks for the job's other processes before it ends the job.
  static Result<JobFile> OpenOrCopy(const StatePlace& place, JobId id, bool is_guest);
  // From a descriptor that a parent has passed on. That stays open across an exec if it was, so a
  // program that a worker runs keeps the job alive, as it would the stock tracker.
  static Result<JobFile> Inherit(int fd);
  // The file of `run --native`, by its path or else by the descriptor that the run has passed on.
  static Result<JobFile> Find(const JobFileAddress& address);

  // Opens the file again if the program has closed it. The descriptor is never closed here, since
  // its number may have been given out or reused.
  Result<int> Descriptor();
  // The same, but nothing if that very file is no longer to be had.
  std::optional<int> DescriptorOfSameFile();
  // So that a worker without the shim can write its lines when the disk is full.
  void ReserveForLines() const;
  // While the descriptor is open, this takes no rights and no path. `told` is the file of the
  // tracker that has heard it already, if any has.
  void PassOn(op::Unregister unregister, const std::optional<Inode>& told) const;
  // For a job's first file: tells its members of the guest that holds `copy`, and returns the
  // descriptor from which that guest's tracker can read their lines. Empty on failure.
  Fd AdmitGuest(const JobFile& copy);

  JobId id() const { return id_; }
  const StatePlace& place() const { return place_; }
  const Inode& inode() const { return inode_; }
  // False in a process that has changed its user.
  bool IsOurUsers() const;
  // Whether paths may now mean something else than they did when we took hold of it.
  bool IsOfAnotherView() const { return OwnView::Now() != view_; }
  // Whether its path leads to it, as we see that now.
  bool IsInPlace() const;
  bool IsSameFileAs(const JobFile& other) const { return inode_ == other.inode_; }

 private:
  JobFile(StatePlace place, JobId id) : place_(std::move(place)), id_(id) {}
  Status Reopen(JobFileMode if_missing = JobFileMode::kForALostOne);
  Status Make(JobFileMode mode);
  Status MakeInMemory();
  Status OpenIn(const OwnedDir& jobs, const std::string& leaf, int flags);
  Status HoldCopyOf(const Fd& opened, std::string_view failure);
  Status Hold(int fd);
  Fd OpenByName() const;
  void LinkBeside(const JobFile& copy) const;
  bool IsOpen() const;

  StatePlace place_;
  JobId id_;
  int fd_ = -1;
  Inode inode_;
  uid_t user_ = 0;
  Mapping hold_;
  OwnView view_ = OwnView::Now();
};

}  // namespace shmwarden
