#include "libclient/link/job_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

// So that a worker without the shim can write its lines when the disk is full.
constexpr off_t kReservedBytes = 8192;
constexpr std::string_view kDeleted = " (deleted)";

struct stat FactsOf(int fd) {
  struct stat facts {};
  fstat(fd, &facts);
  return facts;
}

std::pair<dev_t, ino_t> InodeOf(int fd) {
  const struct stat facts = FactsOf(fd);
  return {facts.st_dev, facts.st_ino};
}

}  // namespace

Status JobFile::Hold(int fd) {
  Mapping hold = HoldShared(fd);
  if (!hold) return SystemError("cannot lock the job file");
  hold_ = std::move(hold);
  fd_ = fd;
  inode_ = InodeOf(fd);
  user_ = FactsOf(fd).st_uid;
  return {};
}

Status JobFile::OpenIn(const OwnedDir& jobs, const std::string& leaf, int flags) {
  const Fd opened = jobs.OpenFile(leaf, O_RDWR | O_APPEND | flags);
  // Above the standard streams, which the program may have closed.
  Fd file(opened ? fcntl(opened.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
  if (!file) return SystemError("cannot open the job file");
  SHMWARDEN_TRY(Hold(file.get()));
  file.Release();
  return {};
}

Status JobFile::Reopen() {
  const Result<OwnedDir> scope = place_.OpenScope();
  SHMWARDEN_TRY(scope);
  const Result<OwnedDir> jobs = scope->OpenChild(state_file::kJobs);
  SHMWARDEN_TRY(jobs);
  return OpenIn(*jobs, JobText(id_), 0);
}

Result<JobFile> JobFile::Create(const StatePlace& place) {
  const Result<StateDir> dir = place.Enter();
  SHMWARDEN_TRY(dir);
  JobFile job(place,
              MakeJobId(getpid(), Hash("", static_cast<uint64_t>(Nanoseconds(SteadyNow())))));
  // The tracker must never see the file without its lock, or it would end the job.
  const std::string leaf = JobText(job.id_);
  SHMWARDEN_TRY(job.OpenIn(dir->jobs, DraftNameOf(leaf), O_CREAT | O_EXCL));
  fchmod(job.fd_, 0600);
  fallocate(job.fd_, FALLOC_FL_KEEP_SIZE, 0, kReservedBytes);
  if (dir->jobs.Rename(DraftNameOf(leaf), leaf)) return job;
  const Fd unwanted(job.fd_);
  return SystemError("cannot name the job file");
}

Result<JobFile> JobFile::Open(const StatePlace& place, JobId id) {
  JobFile job(place, id);
  SHMWARDEN_TRY(job.Reopen());
  return job;
}

Result<JobFile> JobFile::Inherit(int fd) {
  std::string path = ReadLink(ProcPath(fd)).value_or("");
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  const auto id = path.starts_with('/') ? ParseJobId(LeafOf(path)) : std::nullopt;
  if (!id || LeafOf(ParentOf(path)) != state_file::kJobs) {
    return Error{kBadRequest, Concat("descriptor ", fd, " is not a job file")};
  }
  JobFile job(StatePlace::OfScope(ParentOf(ParentOf(path))), *id);
  SHMWARDEN_TRY(job.Hold(fd));
  fcntl(fd, F_SETFD, FD_CLOEXEC);  // What a worker runs through a shell is a job of its own.
  return job;
}

Result<int> JobFile::Descriptor() {
  if (InodeOf(fd_) != inode_) SHMWARDEN_TRY(Reopen());
  return fd_;
}

bool JobFile::IsOurUsers() const { return user_ == geteuid(); }

}  // namespace shmwarden
