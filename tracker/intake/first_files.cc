#include "tracker/intake/first_files.h"

#include <unistd.h>

#include "common/sys/file_lock.h"
#include "schema/job_file_marks.h"
#include "schema/job_line.h"
#include "schema/state_names.h"
#include "tracker/intake/job_lines.h"

namespace shmwarden {
namespace {

// A count that went down twice, after a restart, would remove its object too early.
bool CanOnlySpare(const WorkerChange& change) {
  const auto* claim = std::get_if<op::Register>(&change);
  return claim != nullptr ? claim->terms.counted : std::holds_alternative<op::Unregister>(change);
}

// Members share the lock. A tracker has it alone for a moment, to probe the file or to remove it.
bool IsHeldByMembers(int fd) {
  if (LockFile(fd, LockMode::kShared) != LockOutcome::kTaken) return false;
  const LockOutcome alone = LockFile(fd, LockMode::kExclusive, kPatienceWithProbes);
  UnlockFile(fd);
  return alone == LockOutcome::kBusy;
}

}  // namespace

void FirstFiles::Expect(JobId job, const Inode& copy) {
  Guest& guest = guests_[job];
  guest.copy = copy;
  if (!guest.file)
    Add(job, directory_.OpenFile(FirstFileNameOf(JobText(job)), O_RDONLY | O_NONBLOCK));
}

// The newest descriptor is kept, since a link's cannot show that the original has been deleted.
void FirstFiles::Add(JobId job, Fd file) {
  SHMWARDEN_CHECK(guests_.contains(job));
  Guest& guest = guests_.at(job);
  const auto facts = file ? StatAt(file.get(), "") : std::nullopt;
  if (!facts || !S_ISREG(facts->stx_mode) || JobFileModeOf(*facts) != JobFileMode::kOriginal)
    return;
  if (guest.file && !IsSameInode(facts, StatAt(guest.file.get(), ""))) return;
  guest.is_new |= !guest.file;
  guest.file = std::move(file);
}

std::vector<int> FirstFiles::TakeNew() {
  std::vector<int> descriptors;
  for (auto& [job, guest] : guests_) {
    if (std::exchange(guest.is_new, false)) descriptors.push_back(guest.file.get());
  }
  return descriptors;
}

bool FirstFiles::CanBeTrusted(Guest& guest, uint64_t size) {
  const int fd = guest.file.get();
  // Its own tracker removes it only when nobody holds it.
  if (!guest.has_been_replaced) guest.has_been_replaced = HasLostItsName(fd) && IsHeldByMembers(fd);
  // While it is empty, the members do not know that the job has a guest.
  return size > 0 && !guest.has_been_replaced && !HasLostALine(fd);
}

bool FirstFiles::ReadLines(JobId job, Guest& guest, uint64_t size, Records& records) const {
  bool is_whole = true;
  for (bool has_more = true; has_more && guest.read < size;) {
    const JobLines part = JobLines::Read(guest.file.get(), guest.read, size);
    for (const std::string_view line : part.Lines()) {
      auto change = WasToldTo(line, guest.copy) ? std::nullopt : DecodeJobLine(line);
      if (change && CanOnlySpare(*change))
        AddLine({job, std::move(*change)}, nullptr, views_, records);
    }
    has_more = part.has_more;
    if (!part.has_hole) continue;
    is_whole = false;
    // An old job's hole can be gigabytes long.
    const off_t data = lseek(guest.file.get(), static_cast<off_t>(guest.read), SEEK_DATA);
    if (data >= 0) guest.read = static_cast<uint64_t>(data);
  }
  return is_whole && guest.read + kLongestJobLine > size;
}

void FirstFiles::Read(Records& records) {
  for (auto& [job, guest] : guests_) {
    records.guest_jobs.push_back(job);
    const auto facts = guest.file ? StatAt(guest.file.get(), "") : std::nullopt;
    const bool is_trusted = facts && CanBeTrusted(guest, facts->stx_size);
    // A missed line can be about an object whose register comes only with the next read. But not
    // in the first read, for which a guest waits before it makes anything.
    const int reads_per_miss = guest.read == 0 ? 1 : 2;
    if (facts && !ReadLines(job, guest, facts->stx_size, records))
      guest.reads_in_doubt = reads_per_miss;
    if (!is_trusted || guest.reads_in_doubt > 0) records.lost_in.push_back(job);
    if (guest.reads_in_doubt > 0) --guest.reads_in_doubt;
  }
}

bool FirstFiles::IsHeld(JobId job) const {
  const auto guest = guests_.find(job);
  return guest != guests_.end() && guest->second.file &&
         ProbeLock(guest->second.file.get()) == LockState::kHeld;
}

void FirstFiles::Remove(JobId job) {
  guests_.erase(job);
  directory_.RemoveFile(FirstFileNameOf(JobText(job)));
}

}  // namespace shmwarden
