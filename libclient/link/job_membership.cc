#include "libclient/link/job_membership.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/text.h"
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

// Without links, as the path of a descriptor has it.
std::string RealUsualPath(const StatePlace& place) {
  const std::string parent = ParentOf(place.usual_root());
  return TidyPath(Concat(RealPath(parent).value_or(parent), '/', LeafOf(place.usual_root()), '/',
                         place.scope_name()));
}

}  // namespace

StatePlace JobMembership::ChoosePlace() const {
  StatePlace place = StatePlace::OfThisProcess();
  const bool may_follow = file_ && file_->IsOurUsers();
  const std::optional<StatePlace> jobs_place =
      may_follow ? place.MoveTo(file_->place()) : std::nullopt;
  return jobs_place && jobs_place->Enter().ok() ? *jobs_place : place;
}

void JobMembership::SettleIn(const StatePlace& place) {
  const std::optional<JobId> tree = ParseJobId(settings::kJob.Get());
  const std::optional<JobId> job = file_ ? file_->id() : tree;
  const bool is_at_home =
      file_ && file_->IsOurUsers() && file_->place().usual_path() == place.usual_path();
  if (job && !is_at_home) {
    // The descriptor of the old file stays open, and so keeps the job alive there too.
    const std::string_view original = settings::kJobFile.Get();
    const bool is_guest =
        file_ || (!original.empty() && original.find(place.scope_name()) == std::string_view::npos);
    Result<JobFile> file = JobFile::OpenOrCopy(place, *job, is_guest);
    if (file_ && !first_file_ && !(file.ok() && file->IsSameFileAs(*file_)))
      first_file_ = std::move(file_);
    file_ = file.ok() ? std::optional(std::move(*file)) : std::nullopt;
  }
  whole_tree_ = file_ && file_->id() == tree;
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
  whole_tree_ = whole_tree;
  return file_->Descriptor();
}

Status JobMembership::Inherit(int fd, const StatePlace* place) {
  Result<JobFile> file = JobFile::Inherit(fd);
  SHMWARDEN_TRY(file);
  if (place != nullptr && RealUsualPath(*place) != file->place().usual_path()) {
    return Error{kBadRequest, "the job belongs to another tracker"};
  }
  if (file->id() != id()) whole_tree_ = false;
  file_ = std::move(*file);
  return {};
}

void JobMembership::PassOn(const op::Unregister& unregister, bool has_told_ours) {
  if (first_file_) first_file_->PassOn(unregister);
  if (file_ && !has_told_ours) file_->PassOn(unregister);
}

op::Join JobMembership::JoinRecord() const {
  return {.command = CommandOf(getpid()),
          .job = id(),
          .image = ImageId(),
          .run = ParseNumber<uint64_t>(settings::kRun.Get(), 16).value_or(0),
          .whole_tree = whole_tree_,
          .kill_orphans = settings::kKillOrphans.Is("1")};
}

}  // namespace shmwarden
