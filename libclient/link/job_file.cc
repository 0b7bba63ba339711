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

struct stat FactsOf(int fd) {
  struct stat facts {};
  fstat(fd, &facts);
  return facts;
}

Inode InodeIn(const struct stat& facts) { return {facts.st_dev, facts.st_ino}; }

bool Append(int fd, std::string_view line) {
  const struct stat facts = FactsOf(fd);
  return facts.st_blocks * S_BLKSIZE <= kMostUnreadBytes &&
         static_cast<uint64_t>(facts.st_size) + line.size() <= FileSizeLimit() &&
         write(fd, line.data(), line.size()) == std::ssize(line);
}

}  // namespace

Status JobFile::Hold(int fd) {
  Mapping hold = HoldShared(fd);
  if (!hold) return SystemError("cannot lock the job file");
  hold_ = std::move(hold);
  fd_ = fd;
  const struct stat facts = FactsOf(fd);
  inode_ = InodeIn(facts);
  user_ = facts.st_uid;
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
  // The tracker has taken the job for ended, and removed the file before we had its lock.
  if (opened.ok() && !jobs->HasAs(JobText(id_), fd_)) {
    const Fd unwanted(std::exchange(fd_, -1));
    opened = OpenIn(*jobs, JobText(id_), 0);
  }
  if (!opened.Is(ENOENT)) return opened;
  return Make(if_missing).ok() ? Status() : MakeInMemory();
}

// The tracker must never see the file without its lock, or it would end the job.
Status JobFile::Make(JobFileMode mode) {
  const Result<StateDir> dir = place_.Enter();
  SHMWARDEN_TRY(dir);
  const std::string leaf = JobText(id_);
  // Two newcomers can make a copy at once. They then share the draft, or the later one's replaces
  // the first. That costs a leak at worst, since a copy's lock never speaks for the job.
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

Fd JobFile::OpenByName() const {
  const Result<OwnedDir> jobs = place_.OpenChild(state_file::kJobs);
  Fd file = jobs.ok() ? jobs->OpenFile(JobText(id_), O_RDWR | O_APPEND) : Fd();
  return InodeIn(FactsOf(file.get())) == inode_ ? std::move(file) : Fd();
}

void JobFile::PassOn(op::Unregister unregister, const std::optional<Inode>& told) const {
  struct stat facts = FactsOf(fd_);
  Fd reopened;
  if (InodeIn(facts) != inode_) {
    reopened = OpenByName();
    if (!reopened) return;
    facts = FactsOf(reopened.get());
  }
  // No guest has come, so the tracker that knows is the only one that reads this file.
  if (told == inode_ && facts.st_size == 0) return;
  // A line may be read late, and without an identity it would then keep a successor. But in another
  // view, what we find under the name need not be the job's object.
  if (!IsOfAnotherView()) {
    const Lookup lookup = OpsOf(unregister.object.kind).Identify(unregister.object.name);
    if (lookup.presence == Lookup::kGone) return;
    if (!unregister.identity.known()) unregister.identity = lookup.identity;
  } else {
    unregister.identity = {};
  }
  const int fd = reopened ? reopened.get() : fd_;
  if (!Append(fd, EncodeJobLine(unregister, told))) ReportLostLine(fd);
}

// Unlike a descriptor, this outlasts the tracker.
void JobFile::LinkBeside(const JobFile& copy) const {
  const Result<OwnedDir> from = place_.OpenChild(state_file::kJobs);
  const Result<OwnedDir> to = copy.place_.OpenChild(state_file::kJobs);
  const std::string leaf = JobText(id_);
  if (from.ok() && to.ok() && from->HasAs(leaf, fd_)) from->Link(leaf, *to, FirstFileNameOf(leaf));
}

Fd JobFile::AdmitGuest(const JobFile& copy) {
  SHMWARDEN_CHECK(copy.id_ == id_ && !IsSameFileAs(copy));
  if (!DescriptorOfSameFile()) return {};
  if (!Append(fd_, Concat(kGuestsLine, '\n')) && copy.IsOpen()) ReportLostLine(copy.fd_);
  LinkBeside(copy);
  // Our own descriptor would carry its lock along, and the job could never end.
  return Open(ProcPath(fd_), O_RDONLY);
}

Result<JobFile> JobFile::Create(const StatePlace& place, JobFileMode mode) {
  JobFile job(place,
              MakeJobId(getpid(), Hash("", static_cast<uint64_t>(Nanoseconds(SteadyNow())))));
  if (!job.Make(mode).ok()) SHMWARDEN_TRY(job.MakeInMemory());
  return job;
}

Result<JobFile> JobFile::OpenOrCopy(const StatePlace& place, JobId id, bool is_guest) {
  JobFile job(place, id);
  SHMWARDEN_TRY(job.Reopen(is_guest ? JobFileMode::kForAGuest : JobFileMode::kForALostOne));
  return job;
}

Result<JobFile> JobFile::Inherit(int fd) {
  const std::optional<JobFileAddress> address = AddressOfJobFile(fd);
  if (!address) return Error{kBadRequest, Concat("descriptor ", fd, " is not a job file")};
  JobFile job(StatePlace::OfScope(address->scope), address->job);
  SHMWARDEN_TRY(job.Hold(fd));
  return job;
}

Result<JobFile> JobFile::Find(const JobFileAddress& address) {
  JobFile job(StatePlace::OfScope(address.scope), address.job);
  const Result<OwnedDir> jobs = job.place_.OpenChild(state_file::kJobs);
  if (jobs.ok() && job.OpenIn(*jobs, JobText(address.job), 0).ok()) return job;
  for (const std::string& number : List("/proc/self/fd")) {
    const int fd = ParseNumber<int>(number).value_or(-1);
    const std::optional<JobFileAddress> found = AddressOfJobFile(fd);
    // Only the run's own descriptor is left open for the programs that it starts.
    if (!found || found->job != address.job || fcntl(fd, F_GETFD) != 0) continue;
    SHMWARDEN_TRY(job.HoldCopyOf(Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0)), "cannot hold the job file"));
    return job;
  }
  return Error{kNotFound, "the job's file is out of reach"};
}

bool JobFile::IsInPlace() const {
  const Result<OwnedDir> jobs = place_.OpenChild(state_file::kJobs);
  const auto facts = jobs.ok() ? jobs->Stat(JobText(id_)) : std::nullopt;
  return facts && InodeOf(*facts) == inode_;
}

bool JobFile::IsOpen() const { return InodeIn(FactsOf(fd_)) == inode_; }

Result<int> JobFile::Descriptor() {
  if (!IsOpen()) SHMWARDEN_TRY(Reopen());
  return fd_;
}

std::optional<int> JobFile::DescriptorOfSameFile() {
  if (!IsOpen() && !HoldCopyOf(OpenByName(), "cannot open the job file").ok()) return std::nullopt;
  return fd_;
}

bool JobFile::IsOurUsers() const { return user_ == geteuid(); }

}  // namespace shmwarden
