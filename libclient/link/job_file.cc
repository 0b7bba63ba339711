#include "libclient/link/job_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "common/sys/file_lock.h"

namespace shmwarden {
namespace {

// So that a worker without the shim can write its lines when the disk is full.
constexpr off_t kReservedBytes = 8192;
constexpr std::string_view kDeleted = " (deleted)";

std::pair<dev_t, ino_t> InodeOf(int fd) {
  struct stat facts {};
  fstat(fd, &facts);
  return {facts.st_dev, facts.st_ino};
}

}  // namespace

Status JobFile::Hold(int fd) {
  Mapping hold = HoldShared(fd);
  if (!hold) return SystemError("cannot lock the job file");
  hold_ = std::move(hold);
  fd_ = fd;
  inode_ = InodeOf(fd);
  return {};
}

Status JobFile::OpenPath(const std::string& path, int flags) {
  const Fd opened = shmwarden::Open(path, O_RDWR | O_APPEND | O_NOFOLLOW | flags);
  // Above the standard streams, which the program may have closed.
  Fd file(opened ? fcntl(opened.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
  if (!file) return SystemError("cannot open the job file");
  SHMWARDEN_TRY(Hold(file.get()));
  file.Release();
  return {};
}

Result<JobFile> JobFile::Create(const StateDir& dir) {
  const Result<Fd> scope = dir.Enter();
  SHMWARDEN_TRY(scope);
  JobFile job(dir, MakeJobId(getpid(), Hash("", static_cast<uint64_t>(Nanoseconds(SteadyNow())))));
  const std::string hidden = Concat(dir.jobs(), "/.", JobText(job.id_));
  SHMWARDEN_TRY(job.OpenPath(hidden, O_CREAT | O_EXCL));
  fchmod(job.fd_, 0600);
  fallocate(job.fd_, FALLOC_FL_KEEP_SIZE, 0, kReservedBytes);
  if (rename(hidden.c_str(), job.path().c_str()) == 0) return job;
  const Fd unwanted(job.fd_);
  return SystemError("cannot name the job file");
}

Result<JobFile> JobFile::Open(const StateDir& dir, JobId id) {
  SHMWARDEN_TRY(dir.Check());
  JobFile job(dir, id);
  SHMWARDEN_TRY(job.OpenPath(job.path(), 0));
  return job;
}

Result<JobFile> JobFile::Inherit(int fd) {
  std::string path = ReadLink(ProcPath(fd)).value_or("");
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  const auto id = path.starts_with('/') ? ParseJobId(LeafOf(path)) : std::nullopt;
  if (!id || LeafOf(ParentOf(path)) != "jobs") {
    return Error{kBadRequest, Concat("descriptor ", fd, " is not a job file")};
  }
  const std::string scope = ParentOf(ParentOf(path));
  JobFile job(StateDir(ParentOf(scope), LeafOf(scope)), *id);
  SHMWARDEN_TRY(job.Hold(fd));
  fcntl(fd, F_SETFD, FD_CLOEXEC);  // What a worker runs through a shell is a job of its own.
  return job;
}

Result<int> JobFile::Descriptor() {
  if (InodeOf(fd_) != inode_) SHMWARDEN_TRY(OpenPath(path(), 0));
  return fd_;
}

}  // namespace shmwarden
