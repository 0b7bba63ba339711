#include "tracker/intake/job_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/process_scan.h"
#include "schema/job_file_marks.h"
#include "schema/job_line.h"
#include "schema/state_names.h"
#include "tracker/intake/job_lines.h"
#include "tracker/intake/own_files.h"

namespace shmwarden {
namespace {

constexpr off_t kPageBytes = 4096;
constexpr off_t kLineReserveBytes = off_t{64} << 10;
// How far a guest's tracker can lag behind us without missing a line.
constexpr off_t kLeftForOthersBytes = off_t{512} << 10;

}  // namespace

Fd JobFiles::Reopen(JobId job) const {
  const auto known = files_.find(job);
  if (known != files_.end() && known->second.fd) {
    return Fd(fcntl(known->second.fd.get(), F_DUPFD_CLOEXEC, 0));
  }
  return directory_.OpenFile(JobText(job), O_RDONLY | O_NONBLOCK);
}

bool JobFiles::HasDescriptorToSpare() const {
  return files_.size() + first_files_.size() < most_descriptors_;
}

void JobFiles::Notice(const std::string& leaf, uint64_t cursor) {
  const auto job = IsJobFileName(leaf) ? ParseJobId(leaf) : std::nullopt;
  if (!job) return;
  const auto known = files_.find(*job);
  if (known != files_.end() && known->second.fd && !directory_.HasAs(leaf, known->second.fd.get()))
    deleted_.insert(*job);
  if (!files_.contains(*job)) {
    Fd fd = Reopen(*job);
    if (!fd) return;
    files_[*job] = {HasDescriptorToSpare() ? std::move(fd) : Fd(), cursor};
    new_jobs_.push_back(*job);
    unmarked_.insert(*job);
  }
  unread_.insert(*job);
}

void JobFiles::MarkNewJobs() {
  const auto mark = unmarked_.empty() ? std::nullopt : arrivals_.MarkNow();
  if (!mark) return;
  for (const JobId job : std::exchange(unmarked_, {})) {
    if (files_.contains(job)) files_.at(job).first_seen = mark;
  }
}

void JobFiles::NoticeAll(const Cursors& cursors) {
  std::vector<std::string> leaves = directory_.List();
  for (const auto& [job, file] : files_) leaves.push_back(JobText(job));
  for (const std::string& leaf : leaves) Notice(leaf, CursorOf(cursors, leaf));
}

bool JobFiles::HasFile(const std::string& leaf) const {
  return IsJobFileName(leaf) && directory_.Has(leaf);
}

void JobFiles::TakeFirstFile(Fd file) {
  const std::optional<JobFileAddress> address = AddressOfJobFile(file.get());
  // One that is open for writing may carry a member's lock, which would never be free again.
  if (!address || (fcntl(file.get(), F_GETFL) & O_ACCMODE) != O_RDONLY) return;
  Notice(JobText(address->job));
  const Fd copy = Reopen(address->job);
  const auto facts = copy ? StatAt(copy.get(), "") : std::nullopt;
  if (!facts || JobFileModeOf(*facts) != JobFileMode::kForAGuest) return;
  const bool has_room = HasDescriptorToSpare();
  first_files_.Expect(address->job, InodeOf(*facts));
  if (has_room) first_files_.Add(address->job, std::move(file));
}

bool JobFiles::ReportsALoss(JobId job, const Fd& fd, const struct statx& facts) const {
  if (facts.stx_size == 0 || !HasLostALine(fd.get())) return false;
  // With its first byte back, such a file can report a real loss.
  if (WasTrimmedByRelease01(fd.get(), facts))
    (void)!pwrite(directory_.OpenFile(JobText(job), O_WRONLY | O_NONBLOCK).get(), "\n", 1, 0);
  return HasLostALine(fd.get());
}

// Returns whether it has reached the end.
bool JobFiles::ReadFile(JobId job, File& file, Records& records, Cursors& moved) {
  const Fd fd = Reopen(job);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts) return true;
  if (JobFileModeOf(*facts) == JobFileMode::kForAGuest) first_files_.Expect(job, InodeOf(*facts));
  if (IsFileOfARun(*facts)) records.runs.push_back(job);
  if (ReportsALoss(job, fd, *facts)) records.lost_in.push_back(job);
  if (facts->stx_size <= file.read) return true;
  const JobLines part = JobLines::Read(fd.get(), file.read, facts->stx_size);
  const SoleJobFile sole_file{*facts, place_, arrivals_, file.first_seen};
  bool has_guests = HasGuests(*facts);
  for (const std::string_view line : part.Lines()) {
    if (line == kGuestsLine && !std::exchange(has_guests, true))
      MarkAsHavingGuests(fd.get(), *facts);
    auto change = WasToldTo(line, InodeOf(*facts)) ? std::nullopt : DecodeJobLine(line);
    if (change)
      AddLine({job, std::move(*change)}, has_guests ? nullptr : &sole_file, views_, records);
  }
  moved[JobText(job)] = file.read;
  unreleased_.insert(job);
  return !part.has_more;
}

void JobFiles::Read(Records& records, Cursors& moved) {
  if (!new_jobs_.empty()) Suspect();
  MarkNewJobs();
  records.new_jobs = std::exchange(new_jobs_, {});
  for (const JobId job : records.new_jobs) ended_.erase(job);
  unread_.insert(deleted_.begin(), deleted_.end());
  std::erase_if(unread_, [&](JobId job) {
    const auto file = files_.find(job);
    return file == files_.end() || ReadFile(job, file->second, records, moved);
  });
  first_files_.Read(records);
  // A newcomer to the job makes a copy of a deleted file. We change over once the old one is read.
  std::erase_if(deleted_, [&](JobId job) {
    if (unread_.contains(job) || !directory_.Has(JobText(job))) return false;
    files_.erase(job);
    moved[JobText(job)] = 0;
    Notice(JobText(job));
    return true;
  });
}

JobFiles::Evidence JobFiles::Probe(JobId job) {
  const Fd fd = Reopen(job);
  if (fd ? ProbeLock(fd.get()) != LockState::kFree : errno != ENOENT) return Evidence::kHeld;
  // Its last lines must be read before it ends, even if no event has told of them.
  if (fd) Notice(JobText(job));
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  const bool has_copy = deleted_.contains(job) && directory_.Has(JobText(job));
  if (!facts || has_copy) return Evidence::kNone;
  const JobFileMode mode = JobFileModeOf(*facts);
  return mode == JobFileMode::kOriginal      ? Evidence::kFree
         : mode == JobFileMode::kForALostOne ? Evidence::kNone
                                             : Evidence::kFreeHere;
}

bool JobFiles::MayBeHeldForWorkersOf(JobId job, int32_t pid) const {
  const Fd fd = Reopen(job);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  return !facts || JobFileModeOf(*facts) != JobFileMode::kOriginal || deleted_.contains(job) ||
         IsStillPassedOn(fd.get(), pid);
}

bool JobFiles::IsHeldInAnotherScope(JobId job) const {
  bool is_held = first_files_.IsHeld(job);
  place_.ForEachOtherScope([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    const Result<OwnedDir> jobs = scope.OpenChild(state_file::kJobs);
    is_held = is_held || (jobs.ok() && jobs->ProbeLock(JobText(job)) == LockState::kHeld);
  });
  return is_held;
}

std::vector<ProcessKey> JobFiles::FindHolders(JobId job) const {
  std::vector<ProcessKey> holders;
  for (const User& user : FindUsers(directory_.PathThroughHandle(JobText(job)))) {
    if (user.writable || user.mapped) holders.push_back(user.process);
  }
  return holders;
}

void JobFiles::Finish(JobId job) {
  SHMWARDEN_CHECK(!HasUnread(job));
  if (files_.contains(job)) ended_.insert(job);
}

// Under its lock, so that a newcomer either saves the file or finds that it has gone.
bool JobFiles::Remove(JobId job, Cursors& moved) {
  Fd fd = directory_.OpenFile(JobText(job), O_RDONLY | O_NONBLOCK);
  if (fd && LockAlone(fd) == LockOutcome::kBusy) return false;
  first_files_.Remove(job);
  directory_.RemoveFile(JobText(job));
  RemoveNotes(directory_, NotesNameOf(JobText(job)));
  if (files_[job].read != 0) moved[JobText(job)] = 0;
  files_.erase(job);
  deleted_.erase(job);
  unread_.erase(job);
  unreleased_.erase(job);
  return true;
}

// The first page stays, since a zero there would say that a line is lost.
void JobFiles::FreeRoom(JobId job, const File& file) const {
  const auto read = static_cast<off_t>(file.read);
  if (read < 2 * kPageBytes || deleted_.contains(job)) return;
  const Fd fd = directory_.OpenFile(JobText(job), O_WRONLY | O_NONBLOCK);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts) return;
  const off_t left = HasGuests(*facts) ? kLeftForOthersBytes : 0;
  const off_t bytes = (read - left) / kPageBytes * kPageBytes - kPageBytes;
  // Seldom, since it counts as a write and so blurs the time of the workers' last one.
  if (bytes <= 0 || static_cast<off_t>(facts->stx_blocks * 512) < left + 2 * kLineReserveBytes)
    return;
  fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kPageBytes, bytes);
  ReserveRoom(fd.get(), read, kLineReserveBytes);
}

void JobFiles::Release(Cursors& moved) {
  for (const JobId job : std::exchange(ended_, {})) {
    if (!Remove(job, moved)) new_jobs_.push_back(job);
  }
  for (const JobId job : std::exchange(unreleased_, {})) {
    if (files_.contains(job)) FreeRoom(job, files_.at(job));
  }
}

}  // namespace shmwarden
