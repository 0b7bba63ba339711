#include "libclient/link/job_membership.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/sys/environment.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

// The kernel's random bytes change at exec and only then, and every library in a process sees the
// same ones. The hash is too short to give them away.
uint64_t ImageId() {
  const auto* bytes = reinterpret_cast<const char*>(getauxval(AT_RANDOM));
  return static_cast<uint32_t>(Hash({bytes, 16})) | 1U;
}

// The path is a descriptor's, and so has no links in it.
bool IsScopeOf(const StatePlace& place, const std::string& path) {
  const std::string theirs = StatePlace::OfScope(path).usual_path();
  if (theirs == place.usual_path()) return true;
  const std::string parent = ParentOf(place.usual_root());
  return theirs == TidyPath(Concat(RealPath(parent).value_or(parent), '/',
                                   LeafOf(place.usual_root()), '/', place.scope_name()));
}

}  // namespace

StatePlace JobMembership::ChoosePlace() const {
  StatePlace place = StatePlace::OfThisProcess();
  const bool may_follow = file_ && file_->IsOurUsers();
  const std::optional<StatePlace> jobs_place =
      may_follow ? place.MoveTo(file_->place()) : std::nullopt;
  return jobs_place && jobs_place->Enter().ok() ? *jobs_place : place;
}

void JobMembership::SettleIn(TrackerLink& link) {
  const std::optional<JobId> tree = ParseJobId(settings::kJob.Get());
  const std::optional<JobId> job = file_ ? file_->id() : tree;
  const bool is_at_home =
      file_ && file_->IsOurUsers() && file_->place().usual_path() == link.place().usual_path();
  // The tracker of a user that we no longer are must find the job's processes by itself.
  if (job && (!is_at_home || HasMovedAway()) && link.place().IsOurUsers())
    OpenCopy(link.place(), *job);
  if (first_file_ && file_ && file_->IsSameFileAs(*first_file_)) first_file_.reset();
  // Again in each process, since the tracker may be a new one.
  const Fd for_tracker = file_ && first_file_ ? first_file_->AdmitGuest(*file_) : Fd();
  if (for_tracker) link.HandOver(for_tracker);
  whole_tree_ = file_ && file_->id() == tree;
}

// The descriptor of the old file stays open, and so keeps the job alive there too.
void JobMembership::OpenCopy(const StatePlace& place, JobId job) {
  const std::optional<JobFileAddress> run = AddressOfJobFile(settings::kJobFile.Get());
  const bool is_guest = file_ || (run && !IsScopeOf(place, run->scope));
  if (!first_file_) first_file_ = std::move(file_);
  if (is_guest && !first_file_ && run->job == job) {
    if (Result<JobFile> found = JobFile::Find(*run); found.ok()) first_file_ = std::move(*found);
  }
  Result<JobFile> file = JobFile::OpenOrCopy(place, job, is_guest);
  file_ = file.ok() ? std::optional(std::move(*file)) : std::nullopt;
}

std::optional<int> JobMembership::Descriptor() {
  if (!file_) return std::nullopt;
  if (const Result<int> fd = file_->Descriptor(); fd.ok()) return *fd;
  file_.reset();
  whole_tree_ = false;
  return std::nullopt;
}

Result<int> JobMembership::OpenNew(const StatePlace& place, bool whole_tree) {
  Result<JobFile> file = JobFile::Create(place);
  SHMWARDEN_TRY(file);
  file_ = std::move(*file);
  first_file_.reset();
  whole_tree_ = whole_tree;
  return file_->Descriptor();
}

Status JobMembership::Inherit(int fd) {
  Result<JobFile> file = JobFile::Inherit(fd);
  SHMWARDEN_TRY(file);
  if (file->id() != id()) whole_tree_ = false;
  if (first_file_ && first_file_->id() != file->id()) first_file_.reset();
  file_ = std::move(*file);
  return {};
}

std::optional<int> JobMembership::DescriptorForWorkers(bool reserve_for_lines) {
  for (std::optional<JobFile>* file : {&first_file_, &file_}) {
    const std::optional<int> fd = *file ? (*file)->DescriptorOfSameFile() : std::nullopt;
    if (!fd) continue;
    if (whole_tree_) MarkAsPassedOn(*fd, getpid());
    if (reserve_for_lines) (*file)->ReserveForLines();
    return fd;
  }
  return std::nullopt;
}

void JobMembership::PassOn(const op::Unregister& unregister, bool has_told_ours) const {
  const auto told = has_told_ours && file_ ? std::optional(file_->inode()) : std::nullopt;
  if (first_file_) first_file_->PassOn(unregister, told);
  if (file_) file_->PassOn(unregister, told);
}

op::Join JobMembership::JoinRecord() const {
  return {.command = CommandOf(getpid()),
          .job = id(),
          .image = ImageId(),
          .run = ParseNumber<uint64_t>(settings::kRun.Get(), 16).value_or(0),
          .whole_tree = whole_tree_,
          .kill_orphans = settings::kKillOrphans.Is("1"),
          .placement = OwnPlacement()};
}

}  // namespace shmwarden
