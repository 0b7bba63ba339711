#include "tracker/server/job_files.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "libclient/objects/validate.h"
#include "schema/job_line.h"

namespace shmwarden {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
constexpr off_t kPageBytes = 4096;
constexpr off_t kLineReserveBytes = off_t{64} << 10;

// A line names no identity, and may be read late. An object that was born after the last write is
// not the one that it meant.
bool Examine(JobFiles::Line& line, const struct statx& job_file) {
  ObjectName& message = *ObjectOf(line.change);
  Result<std::string> name = ResolveName(message.kind, message.name);
  if (!name.ok()) return false;
  message.name = std::move(*name);
  auto* claim = std::get_if<op::Register>(&line.change);
  if (claim == nullptr) return true;
  const Result<ObjectFacts> facts = OpsOf(message.kind).Inspect(message.name);
  if (!facts.ok()) return false;
  const SystemTime written = ToSystemTime(job_file.stx_mtime);
  claim->identity = facts->identity;
  line.born_in_job = BirthOf(job_file) != SystemTime() && facts->born > BirthOf(job_file) &&
                     facts->born <= written && Validate(*claim, "").ok();
  return true;
}

}  // namespace

Fd JobFiles::Reopen(JobId job) const {
  const auto known = files_.find(job);
  if (known != files_.end() && known->second.fd) {
    return Fd(fcntl(known->second.fd.get(), F_DUPFD_CLOEXEC, 0));
  }
  return Open(PathOf(job), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

void JobFiles::Notice(const std::string& leaf, uint64_t cursor) {
  const auto job = ParseJobId(leaf);
  if (!job || JobText(*job) != leaf) return;
  if (!files_.contains(*job)) {
    Fd fd = Reopen(*job);
    if (!fd) return;
    files_[*job] = {files_.size() < most_descriptors_ ? std::move(fd) : Fd(), cursor};
    core_.JobFileFound(*job);
  }
  unread_.insert(*job);
}

// Returns whether it has reached the end.
bool JobFiles::Read(JobId job, File& file, std::vector<Line>& lines) {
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
    std::optional<WorkerChange> message = DecodeJobLine(piece);
    if (!message) continue;
    Line line{job, std::move(*message)};
    if (Examine(line, *facts)) lines.push_back(std::move(line));
  }
  file.read += whole == 0 && has_more ? text.size() : whole;
  storage_.MoveCursor(JobText(job), file.read);
  unreleased_.insert(job);
  return !has_more;
}

std::vector<JobFiles::Line> JobFiles::ReadLines() {
  std::vector<Line> lines;
  std::erase_if(unread_, [&](JobId job) { return Read(job, files_.at(job), lines); });
  return lines;
}

bool JobFiles::IsFree(JobId job) {
  const Fd fd = Reopen(job);
  return fd ? ProbeLock(fd.get()) == LockState::kFree : errno == ENOENT;
}

void JobFiles::End(JobId job) {
  if (unread_.contains(job)) return;
  core_.JobFileFreed(job);
  const Job* still = core_.table().FindJob(job);
  if (files_.contains(job) && (still == nullptr || still->ended)) ended_.insert(job);
}

void JobFiles::Release() {
  for (const JobId job : std::exchange(ended_, {})) {
    unlink(PathOf(job).c_str());
    if (files_.at(job).read != 0) storage_.MoveCursor(JobText(job), 0);
    files_.erase(job);
    unread_.erase(job);
    unreleased_.erase(job);
  }
  for (const JobId job : std::exchange(unreleased_, {})) {
    const auto read = static_cast<off_t>(files_.at(job).read);
    if (read < kPageBytes) continue;
    // Seldom, since it counts as a write and so blurs the time of the workers' last one.
    const Fd fd = Open(PathOf(job), O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
    if (!facts || static_cast<off_t>(facts->stx_blocks * 512) < 2 * kLineReserveBytes) continue;
    fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              read / kPageBytes * kPageBytes);
    fallocate(fd.get(), FALLOC_FL_KEEP_SIZE, read, kLineReserveBytes);
  }
}

}  // namespace shmwarden
