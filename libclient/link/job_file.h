// This process's hold on its job. The job lasts while anyone has the file open.
#pragma once

#include <string>

#include "common/sys/state_dir.h"
#include "schema/model.h"

namespace shmwarden {

class JobFile {
 public:
  // With this process as its main process.
  static Result<JobFile> Create(const StateDir& dir);
  static Result<JobFile> Open(const StateDir& dir, JobId id);
  // From a descriptor that a parent has passed on.
  static Result<JobFile> Inherit(int fd);

  // Opens the file again if the program has closed it. The descriptor is never closed here, since
  // its number may have been given out or reused.
  Result<int> Descriptor();
  JobId id() const { return id_; }
  const StateDir& dir() const { return dir_; }

 private:
  JobFile(StateDir dir, JobId id) : dir_(std::move(dir)), id_(id) {}
  std::string path() const { return dir_.jobs() + "/" + JobText(id_); }
  Status OpenPath(const std::string& path, int flags);
  Status Hold(int fd);

  StateDir dir_;
  JobId id_;
  int fd_ = -1;
  std::pair<dev_t, ino_t> inode_;
  Mapping hold_;
};

}  // namespace shmwarden
