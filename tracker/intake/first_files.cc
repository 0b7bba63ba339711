#include "tracker/intake/first_files.h"

#include <unistd.h>

#include <algorithm>

#include "common/sys/file_lock.h"
#include "schema/job_line.h"
#include "schema/state_names.h"
#include "tracker/intake/job_lines.h"

namespace shmwarden {

void FirstFiles::Expect(JobId job, const Inode& copy) {
  Guest& guest = guests_[job];
  guest.copy = copy;
  if (guest.files.empty())
    Add(job, directory_.OpenFile(FirstFileNameOf(JobText(job)), O_RDONLY | O_NONBLOCK));
}

void FirstFiles::Add(JobId job, Fd file) {
  SHMWARDEN_CHECK(guests_.contains(job));
  const auto facts = file ? StatAt(file.get(), "") : std::nullopt;
  if (!facts || !S_ISREG(facts->stx_mode)) return;
  std::vector<File>& files = guests_.at(job).files;
  if (std::ranges::count(files, InodeOf(*facts), &File::inode) == 0)
    files.push_back({std::move(file), InodeOf(*facts)});
}

size_t FirstFiles::CountOpen() const {
  size_t count = 0;
  for (const auto& [job, guest] : guests_) count += guest.files.size();
  return count;
}

std::vector<int> FirstFiles::TakeNew() {
  std::vector<int> descriptors;
  for (auto& [job, guest] : guests_) {
    for (File& file : guest.files) {
      if (std::exchange(file.is_new, false)) descriptors.push_back(file.fd.get());
    }
  }
  return descriptors;
}

// Returns whether it has missed nothing.
bool FirstFiles::ReadFile(JobId job, const Inode& copy, File& file, Records& records) const {
  const auto facts = StatAt(file.fd.get(), "");
  if (!facts || HasLostALine(file.fd.get())) return false;
  const bool is_first_read = file.read == 0;
  bool is_whole = true;
  for (bool has_more = true; has_more && file.read < facts->stx_size;) {
    const JobLines part = JobLines::Read(file.fd.get(), file.read, facts->stx_size);
    for (const std::string_view line : part.Lines()) {
      const auto change = WasToldTo(line, copy) ? std::nullopt : DecodeJobLine(line);
      // The other lines are for the file's own tracker.
      if (const auto* done = change ? std::get_if<op::Unregister>(&*change) : nullptr)
        AddUnregister(job, *done, views_, records);
    }
    has_more = part.has_more;
    is_whole &= !part.has_hole;
    // An old job's hole can be gigabytes long.
    const off_t data =
        part.has_hole ? lseek(file.fd.get(), static_cast<off_t>(file.read), SEEK_DATA) : -1;
    if (data >= 0) file.read = static_cast<uint64_t>(data);
  }
  // A line that we have missed can be newer than the cutoff, and so about an object of the next
  // read. But a guest waits for the first read before it makes anything.
  const bool had_missed = std::exchange(file.has_just_missed, !is_whole && !is_first_read);
  return is_whole && !had_missed && file.read + kLongestJobLine > facts->stx_size;
}

void FirstFiles::Read(Records& records) {
  for (auto& [job, guest] : guests_) {
    records.guest_jobs.push_back(job);
    bool is_whole = !guest.files.empty();
    for (File& file : guest.files) is_whole &= ReadFile(job, guest.copy, file, records);
    if (!is_whole) records.lost_in.push_back(job);
  }
}

bool FirstFiles::IsHeld(JobId job) const {
  const auto guest = guests_.find(job);
  return guest != guests_.end() && std::ranges::any_of(guest->second.files, [](const File& file) {
           return ProbeLock(file.fd.get()) == LockState::kHeld;
         });
}

void FirstFiles::Remove(JobId job) {
  guests_.erase(job);
  directory_.RemoveFile(FirstFileNameOf(JobText(job)));
}

}  // namespace shmwarden
