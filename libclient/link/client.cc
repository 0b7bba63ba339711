// Starting, checking on the tracker, and jobs. sending.cc has the rest.
#include "libclient/link/client.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"
#include "common/sys/unix_socket.h"
#include "libclient/link/launcher.h"
#include "libclient/link/patience.h"

namespace shmwarden {
namespace {

// The kernel's random bytes change at exec and only then, and every library in a process sees the
// same ones. The hash is too short to give them away.
uint64_t ImageId() {
  const auto* bytes = reinterpret_cast<const char*>(getauxval(AT_RANDOM));
  return static_cast<uint32_t>(Hash({bytes, 16})) | 1U;
}

}  // namespace

Status Client::Start() {
  const SteadyTime now = SteadyNow();
  const bool alone = journal_ && journal_->TakeReaderGone();
  if (!alone && checked_at_ != SteadyTime() && now - checked_at_ < 1s) return health_;
  if (begun_) {
    CheckUp();
  } else {
    health_ = Begin();
  }
  checked_at_ = SteadyNow();
  return health_;
}

Status Client::Begin() {
  self_ = SelfKey();
  dir_ = StateDir::OfThisProcess();
  // A worker uses its job's tracker, unless it has since changed user or namespace.
  if (job_ && (LeafOf(job_->dir().path()) != LeafOf(dir_.path()) || !job_->dir().Enter().ok())) {
    job_.reset();
  }
  if (job_) dir_ = job_->dir();
  const std::optional<JobId> tree = ParseJobId(settings::kJob.Get());
  if (!job_ && tree) {
    if (Result<JobFile> job = JobFile::Open(dir_, *tree); job.ok()) job_ = std::move(*job);
  }
  whole_tree_ = job_ && job_->id() == tree;
  const std::string_view transport = settings::kTransport.Get();
  wants_journal_ = transport != "socket";
  if (wants_journal_ && !transport.empty() && transport != "journal") {
    return Error{kBadRequest, Concat("SHMWARDEN_TRANSPORT is ", Quoted(transport),
                                     "; set it to journal or socket")};
  }

  Status greeted = WithDeadline([&](SteadyTime deadline) { return GreetTracker(dir_, deadline); });
  if (!greeted.ok() && !IsUnanswered(greeted.error())) return greeted;
  begun_ = true;
  // After the greeting, since recovery may have had to make room.
  if (wants_journal_ && ReplaceJournal(kSmallJournalBytes, nullptr)) {
    WakeTracker();  // The tracker may have exited in between, with nothing to watch.
    return {};
  }
  presence_ = HoldShared(Open(dir_.clients_lock(), O_RDWR | O_CREAT | O_NOFOLLOW).get());
  return {};
}

void Client::CheckUp() {
  if (stalled_at_ || !ConnectTo(dir_.socket())) {
    (void)WithDeadline([&](SteadyTime deadline) { return GreetTracker(dir_, deadline); });
  }
  const bool oversized = journal_ && journal_->bytes() > kSmallJournalBytes && !stalled_at_ &&
                         journal_->written() - written_at_check_ < kSmallJournalBytes;
  if (wants_journal_ && (!journal_ || oversized || !Exists(journal_->path()))) {
    ReplaceJournal(kSmallJournalBytes, nullptr);
  }
  written_at_check_ = journal_ ? journal_->written() : 0;
  joined_on_socket_ = false;
}

Result<Reply> Client::Ask(const Request& request) {
  SHMWARDEN_TRY(Start());
  if (!journal_ && !joined_on_socket_ && !std::holds_alternative<Query>(request.body))
    SHMWARDEN_TRY(Rejoin());
  return WithDeadline([&](SteadyTime deadline) { return AskTracker(dir_, request, deadline); });
}

void Client::WakeTracker() {
  if (!journal_ || stalled_at_ || ConnectTo(dir_.socket())) return;
  (void)WithDeadline([&](SteadyTime deadline) { return ReachTracker(dir_, deadline).status(); });
}

op::Join Client::JoinMessage() const {
  return {CommandOf(self_.pid),
          job(),
          ImageId(),
          ParseNumber<uint64_t>(settings::kRun.Get(), 16).value_or(0),
          whole_tree_,
          settings::kKillOrphans.Is("1")};
}

Status Client::Rejoin() {
  joined_on_socket_ = true;
  Status status = Send(JoinMessage());
  joined_on_socket_ = status.ok();
  return status;
}

Result<int> Client::JobDescriptor() {
  if (job_) {
    if (Result<int> fd = job_->Descriptor(); fd.ok()) return fd;
    job_.reset();
    whole_tree_ = false;
  }
  SHMWARDEN_TRY(Start());
  if (!job_) {
    Result<JobFile> job = JobFile::Create(dir_);
    SHMWARDEN_TRY(job);
    job_ = std::move(*job);
    (void)Rejoin();
  }
  return job_->Descriptor();
}

Status Client::JoinJob(int fd) {
  Result<JobFile> job = JobFile::Inherit(fd);
  SHMWARDEN_TRY(job);
  if (begun_ && RealPath(dir_.path()).value_or(dir_.path()) != job->dir().path()) {
    return Error{kBadRequest, "the job belongs to another tracker"};
  }
  const bool moves = job->id() != this->job();
  job_ = std::move(*job);
  whole_tree_ = whole_tree_ && !moves;
  if (begun_ && moves) (void)Rejoin();
  return {};
}

Result<int> Client::OpenTreeJob() {
  SHMWARDEN_TRY(Start());
  Result<JobFile> job = JobFile::Create(dir_);
  SHMWARDEN_TRY(job);
  job_ = std::move(*job);
  whole_tree_ = true;
  (void)Rejoin();
  return job_->Descriptor();
}

// The child keeps its parent's job, and its experience of a tracker that does not answer.
void Client::AfterFork() {
  if (journal_) journal_->Forget();
  journal_.reset();
  begun_ = joined_on_socket_ = false;
  checked_at_ = {};
  spent_while_stalled_ = 0;
}

}  // namespace shmwarden
