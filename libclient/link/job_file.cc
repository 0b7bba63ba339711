#include "libclient/link/job_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_lock.h"
#include "schema/job_line.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr uint64_t kReservedBytes = 8192;
// A tracker that runs frees the room of what it has read long before this.
constexpr blkcnt_t kMostUnreadBytes = 1 << 20;
constexpr std::string_view kInMemory = "/memfd:";
constexpr std::string_view kDeleted = " (deleted)";

struct stat FactsOf(int fd) {
  struct stat facts {};
  fstat(fd, &facts);
  return facts;
}

std::pair<dev_t, ino_t> InodeAt(int fd) {
  const struct stat facts = FactsOf(fd);
  return {facts.st_dev, facts.st_ino};
}

}  // namespace

Status JobFile::Hold(int fd) {
  Mapping hold = HoldShared(fd);
  if (!hold) return SystemError("cannot lock the job file");
  hold_ = std::move(hold);
  fd_ = fd;
  inode_ = InodeAt(fd);
  user_ = FactsOf(fd).st_uid;
  return {};
}

Status JobFile::HoldCopyOf(const Fd& opened, std::string_view failure) {
  // Above the standard streams, which the program may have closed.
  Fd file(opened ? fcntl(opened.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
  if (!file) return SystemError(failure);
  SHMWARDEN_TRY(Hold(file.get()));
  file.Release();
  return {};
}

Status JobFile::OpenIn(const OwnedDir& jobs, const std::string& leaf, int flags) {
  return HoldCopyOf(jobs.OpenFile(leaf, O_RDWR | O_APPEND | flags), "cannot open the job file");
}

Status JobFile::Reopen(JobFileMode if_missing) {
  const Result<OwnedDir> jobs = place_.OpenChild(state_file::kJobs);
  Status opened = jobs.ok() ? OpenIn(*jobs, JobText(id_), 0) : jobs.status();
  if (!opened.Is(ENOENT)) return opened;
  return Make(if_missing).ok() ? Status() : MakeInMemory();
}

// The tracker must never see the file without its lock, or it would end the job.
Status JobFile::Make(JobFileMode mode) {
  const Result<StateDir> dir = place_.Enter();
  SHMWARDEN_TRY(dir);
  const std::string leaf = JobText(id_);
  // Two newcomers can make a copy at once. They then share the draft, or the later one's replaces
  // the first, which is no harm, since a copy never speaks for the job.
  SHMWARDEN_TRY(OpenIn(dir->jobs, DraftNameOf(leaf), O_CREAT));
  fchmod(fd_, static_cast<mode_t>(mode));
  if (dir->jobs.Rename(DraftNameOf(leaf), leaf) || dir->jobs.Has(leaf)) return {};
  const Fd unwanted(std::exchange(fd_, -1));
  return SystemError("cannot name the job file");
}

// With no inode to be had. The tracker finds such a file's holders by its name in /proc.
Status JobFile::MakeInMemory() {
  const std::string name = Concat(place_.usual_path(), '/', state_file::kJobs, '/', JobText(id_));
  return HoldCopyOf(Fd(memfd_create(name.c_str(), MFD_CLOEXEC)), "cannot make the job file");
}

void JobFile::ReserveForLines() const { ReserveRoom(fd_, 0, kReservedBytes); }

void JobFile::PassOn(op::Unregister unregister) {
  // A line may be read late, and without an identity it would then keep a successor. But in another
  // view, what we find under the name need not be the job's object.
  if (!IsOfAnotherView()) {
    const Lookup lookup = OpsOf(unregister.object.kind).Identify(unregister.object.name);
    if (lookup.presence == Lookup::kGone) return;
    if (!unregister.identity.known()) unregister.identity = lookup.identity;
  } else {
    unregister.identity = {};
  }
  const bool is_full = FactsOf(fd_).st_blocks * S_BLKSIZE > kMostUnreadBytes;
  const bool has_said_so = std::exchange(has_dropped_lines_, is_full);
  if (!is_full) return Append(EncodeJobLine(unregister).value_or(""));
  if (!has_said_so) Append(Concat(kLinesWereDropped, '\n'));
}

void JobFile::Append(std::string_view line) const {
  const bool fits = static_cast<uint64_t>(FactsOf(fd_).st_size) + line.size() <= FileSizeLimit();
  if (fits && InodeAt(fd_) == inode_) (void)!write(fd_, line.data(), line.size());
}

Result<JobFile> JobFile::Create(const StatePlace& place) {
  JobFile job(place,
              MakeJobId(getpid(), Hash("", static_cast<uint64_t>(Nanoseconds(SteadyNow())))));
  if (!job.Make(JobFileMode::kOriginal).ok()) SHMWARDEN_TRY(job.MakeInMemory());
  return job;
}

Result<JobFile> JobFile::OpenOrCopy(const StatePlace& place, JobId id, bool is_guest) {
  JobFile job(place, id);
  SHMWARDEN_TRY(job.Reopen(is_guest ? JobFileMode::kForAGuest : JobFileMode::kForALostOne));
  return job;
}

Result<JobFile> JobFile::Inherit(int fd) {
  std::string path = ReadLink(ProcPath(fd)).value_or("");
  if (path.starts_with(kInMemory)) path.erase(0, kInMemory.size());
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
  if (InodeAt(fd_) != inode_) SHMWARDEN_TRY(Reopen());
  return fd_;
}

bool JobFile::IsOurUsers() const { return user_ == geteuid(); }

}  // namespace shmwarden
