#include "tracker/intake/job_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/process_scan.h"
#include "libclient/objects/validate.h"
#include "schema/job_line.h"
#include "schema/state_names.h"
#include "tracker/intake/own_files.h"

namespace shmwarden {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
constexpr off_t kPageBytes = 4096;
constexpr off_t kLineReserveBytes = off_t{64} << 10;

// A line names no identity, and may be read late. An object that was born after the last write is
// not the one that it meant.
bool Examine(Records::Line& line, const struct statx& job_file, const StatePlace& place,
             const MountViews& views) {
  ObjectName& object = *ObjectOf(line.change);
  const bool is_in_reach = views.TranslateForJob(line.job, object).ok();
  auto* claim = std::get_if<op::Register>(&line.change);
  if (claim == nullptr) return is_in_reach;
  const Result<ObjectFacts> facts = OpsOf(object.kind).Inspect(object.name);
  if (!facts.ok()) return false;
  claim->identity = facts->identity;
  const SystemTime began = BirthOf(job_file);
  line.born_in_job = is_in_reach && began != SystemTime() && facts->born > began &&
                     facts->born <= ToSystemTime(job_file.stx_mtime) &&
                     Validate(*claim, {place}).ok();
  return true;
}

// The line does not say which view its worker has, so an unregister counts in each.
void AddUnregister(JobId job, const op::Unregister& done, const MountViews& views,
                   Records& records) {
  std::vector<ObjectName> readings = views.Readings(done.object);
  if (ObjectName resolved = done.object; Resolve(resolved).ok() && resolved != done.object)
    readings.push_back(std::move(resolved));
  for (ObjectName& reading : readings)
    records.lines.push_back({job, op::Unregister{std::move(reading), done.identity}});
}

}  // namespace

Fd JobFiles::Reopen(JobId job) const {
  const auto known = files_.find(job);
  if (known != files_.end() && known->second.fd) {
    return Fd(fcntl(known->second.fd.get(), F_DUPFD_CLOEXEC, 0));
  }
  return directory_.OpenFile(JobText(job), O_RDONLY | O_NONBLOCK);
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
    files_[*job] = {files_.size() < most_descriptors_ ? std::move(fd) : Fd(), cursor};
    new_jobs_.push_back(*job);
  }
  unread_.insert(*job);
}

void JobFiles::NoticeAll(const Cursors& cursors) {
  std::vector<std::string> leaves = directory_.List();
  for (const auto& [job, file] : files_) leaves.push_back(JobText(job));
  for (const std::string& leaf : leaves) Notice(leaf, CursorOf(cursors, leaf));
}

bool JobFiles::HasFile(const std::string& leaf) const {
  return IsJobFileName(leaf) && directory_.Has(leaf);
}

// Returns whether it has reached the end.
bool JobFiles::ReadFile(JobId job, File& file, Records& records, Cursors& moved) {
  const Fd fd = Reopen(job);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts || facts->stx_size <= file.read) return true;
  std::string text(std::min<uint64_t>(facts->stx_size - file.read, kReadBytes), '\0');
  const ssize_t got = pread(fd.get(), text.data(), text.size(), static_cast<off_t>(file.read));
  text.resize(got > 0 ? static_cast<size_t>(got) : 0);
  const bool has_more = text.size() == kReadBytes;
  // An unfinished line waits for its end, unless it is too long to be a line at all.
  const size_t whole = text.rfind('\n') + 1;
  for (std::string_view piece : Split(std::string_view(text).substr(0, whole), '\n')) {
    piece.remove_prefix(std::min(piece.find_first_not_of('\0'), piece.size()));
    std::optional<WorkerChange> change = DecodeJobLine(piece);
    if (piece == kLinesWereDropped) records.lost_in.push_back(job);
    if (!change) continue;
    if (const auto* done = std::get_if<op::Unregister>(&*change)) {
      AddUnregister(job, *done, views_, records);
      continue;
    }
    Records::Line line{job, std::move(*change)};
    if (Examine(line, *facts, place_, views_)) records.lines.push_back(std::move(line));
  }
  file.read += whole == 0 && has_more ? text.size() : whole;
  moved[JobText(job)] = file.read;
  unreleased_.insert(job);
  return !has_more;
}

void JobFiles::Read(Records& records, Cursors& moved) {
  if (!new_jobs_.empty()) Suspect();
  records.new_jobs = std::exchange(new_jobs_, {});
  for (const JobId job : records.new_jobs) ended_.erase(job);
  unread_.insert(deleted_.begin(), deleted_.end());
  std::erase_if(unread_, [&](JobId job) {
    const auto file = files_.find(job);
    return file == files_.end() || ReadFile(job, file->second, records, moved);
  });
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
  const auto mode = static_cast<JobFileMode>(facts->stx_mode & ACCESSPERMS);
  return mode == JobFileMode::kForALostOne ? Evidence::kNone
         : mode == JobFileMode::kForAGuest ? Evidence::kFreeHere
                                           : Evidence::kFree;
}

bool JobFiles::IsHeldInAnotherScope(JobId job) const {
  bool is_held = false;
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

void JobFiles::Release(Cursors& moved) {
  for (const JobId job : std::exchange(ended_, {})) {
    directory_.RemoveFile(JobText(job));
    RemoveNotes(directory_, NotesNameOf(JobText(job)));
    if (files_[job].read != 0) moved[JobText(job)] = 0;
    files_.erase(job);
    deleted_.erase(job);
    unread_.erase(job);
    unreleased_.erase(job);
  }
  for (const JobId job : std::exchange(unreleased_, {})) {
    const auto read = static_cast<off_t>(files_.contains(job) ? files_.at(job).read : 0);
    if (read < kPageBytes || deleted_.contains(job)) continue;
    // Seldom, since it counts as a write and so blurs the time of the workers' last one.
    const Fd fd = directory_.OpenFile(JobText(job), O_WRONLY | O_NONBLOCK);
    const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
    if (!facts || static_cast<off_t>(facts->stx_blocks * 512) < 2 * kLineReserveBytes) continue;
    fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              read / kPageBytes * kPageBytes);
    ReserveRoom(fd.get(), read, kLineReserveBytes);
  }
}

}  // namespace shmwarden
