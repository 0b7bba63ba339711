#include "tracker/intake/mount_views.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <set>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "common/sys/mount_view.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

// Anyone may read this, and its first number is that of a mount of one namespace only.
std::string FirstMountOf(const std::string& proc_directory) {
  const std::string mounts = ReadFile(proc_directory + "/mountinfo", 512).value_or("");
  return mounts.substr(0, mounts.find('\n'));
}

// Whether we find at that path what the process with that root finds, and may change it as well.
bool IsTheSameToUs(const std::string& root, std::string path) {
  const auto theirs = StatAt(AT_FDCWD, (root + path).c_str());
  const auto ours = StatAt(AT_FDCWD, path.c_str());
  if (theirs && ours && !IsSameInode(theirs, ours)) return false;
  std::optional<struct statx> parent;
  while (!parent && path != "/") {
    path = ParentOf(path);
    parent = StatAt(AT_FDCWD, (root + path + "/.").c_str());
  }
  struct statvfs mount {};
  return IsSameInode(parent, StatAt(AT_FDCWD, path.c_str())) &&
         statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0;
}

bool HasLiveJob(const Table& table, int32_t main_pid) {
  const auto end = table.jobs().upper_bound(MakeJobId(main_pid, UINT32_MAX));
  return std::any_of(table.jobs().lower_bound(MakeJobId(main_pid, 0)), end,
                     [](const auto& job) { return !job.second.ended; });
}

Error OutOfReach(const ObjectName& object) {
  return {kForbidden,
          Concat("the tracker cannot see ", Describe(object),
                 " from its mount namespace; run `shmwarden sweep` in yours, and use the "
                 "socket that `shmwarden status` then shows")};
}

}  // namespace

MountViews::MountViews(Processes processes)
    : processes_(processes), own_(ViewIdOf("/proc/self").value_or(kUnsaidView)) {}

bool MountViews::Learn(const ProcessKey& process) {
  if (processes_ == kOfAnotherScope) return false;
  const std::string directory = ProcDirectory(process.pid);
  const std::optional<uint64_t> id = ViewIdOf(directory);
  if (own_ == kUnsaidView || id == own_) {
    SetView(process, own_);
    return true;
  }
  View view;
  if (id && !views_.contains(*id))
    view = {Open(directory + "/ns/mnt", O_RDONLY), Open(directory + "/root", O_PATH)};
  const bool has_our_mounts = !id && FirstMountOf(directory) == FirstMountOf("/proc/self");
  // Asked last, so that all of the above was about this process. What it showed before stands.
  const auto stat = ReadStatIn(directory);
  if (!stat || stat->exiting || HasEnded(process)) return true;
  if (view.mounts && view.root) views_[*id] = std::move(view);
  const uint64_t found = has_our_mounts ? own_ : id.value_or(kUnknownView);
  SetView(process, found);
  has_met_others_ |= !has_our_mounts;
  return has_our_mounts || views_.contains(found);
}

uint64_t MountViews::Declare(const ProcessKey& process, uint64_t view) {
  // A sweep has only its own view to go by, as has a tracker without /proc. They rely on
  // identities.
  if (view == kUnsaidView || own_ == kUnsaidView || processes_ == kOfAnotherScope) view = own_;
  SetView(process, view);
  const bool is_another = view != own_ && view != kUnknownView;
  has_met_others_ |= is_another;
  // Journals are found in no order, so of several views this one need not be the latest.
  if (HasMoved(process) || (is_another && !views_.contains(view))) Learn(process);
  return view;
}

void MountViews::SetView(const ProcessKey& process, uint64_t view) {
  Viewer& viewer = viewers_.try_emplace(process, Viewer{view}).first->second;
  viewer.has_moved |= std::exchange(viewer.view, view) != view;
}

bool MountViews::HasMoved(const ProcessKey& process) const {
  const auto viewer = viewers_.find(process);
  return viewer != viewers_.end() && viewer->second.has_moved;
}

bool MountViews::HasLeftOurShm(const ProcessKey& process) const {
  const std::string directory = ProcDirectory(process.pid);
  if (processes_ == kOfAnotherScope || directory.empty()) return false;
  // Through a descriptor, so that its death is not taken for a missing directory.
  const Fd root = Open(directory + "/root", O_PATH);
  const std::string shm = Concat(kShmDirectory, "/.");
  const auto ours = StatAt(AT_FDCWD, shm.c_str());
  return root && ours && !IsSameInode(ours, StatAt(root.get(), Concat('.', shm).c_str()));
}

Status MountViews::Translate(const ProcessKey& sender, ObjectName& object) const {
  const auto viewer = viewers_.find(sender);
  // Of one that had gone before we could look, we presume what is true of all the others.
  return TranslateFrom(viewer != viewers_.end() ? viewer->second.view
                       : has_met_others_        ? kUnknownView
                                                : own_,
                       object);
}

Status MountViews::TranslateForJob(JobId job, ObjectName& object) const {
  const auto after = viewers_.upper_bound({MainPid(job), UINT64_MAX});
  const bool knows_main = after != viewers_.begin() && std::prev(after)->first.pid == MainPid(job);
  return Translate(knows_main ? std::prev(after)->first : ProcessKey(), object);
}

Status MountViews::TranslateFrom(uint64_t view, ObjectName& object) const {
  if (view == own_ || !IsNamedByPath(object.kind)) return Resolve(object);
  const auto found = views_.find(view);
  if (found == views_.end()) {
    // All that share a scope share /dev/shm, though a link could lead out of it.
    ObjectName resolved = object;
    const bool is_shared =
        IsAtOrAbove(kShmDirectory, object.name) && Resolve(resolved).ok() && resolved == object;
    return is_shared ? Status() : OutOfReach(object);
  }
  const std::string root = ProcPath(found->second.root.get());
  const bool ends_upwards = LeafOf(object.name) == "..";
  const auto parent = ResolveInView(root, ends_upwards ? object.name : ParentOf(object.name));
  if (!parent) return OutOfReach(object);
  std::string path = TidyPath(Concat(*parent, '/', ends_upwards ? "" : LeafOf(object.name)));
  if (path != "/" && !IsTheSameToUs(root, path)) path.insert(0, root);
  if (path.size() > kLongestPath) return OutOfReach(object);
  object.name = std::move(path);
  return {};
}

std::vector<ObjectName> MountViews::Readings(const ObjectName& object) const {
  std::vector<ObjectName> readings{object};
  for (const auto& [id, view] : views_) {
    ObjectName reading = object;
    if (TranslateFrom(id, reading).ok() && reading != object)
      readings.push_back(std::move(reading));
  }
  return readings;
}

// A process is forgotten at the second look that finds it gone, so that a turn has come in between.
// The main process of a job is not, since it stands for the workers that do not say who they are.
void MountViews::Tidy(const Table& table) {
  std::set<uint64_t> in_use;
  for (auto next = viewers_.begin(); next != viewers_.end();) {
    auto& [process, viewer] = *next;
    const bool matters = table.FindLive(process) != nullptr || HasLiveJob(table, process.pid);
    if (!matters && viewer.has_ended) {
      next = viewers_.erase(next);
      continue;
    }
    viewer.has_ended = !matters && HasEnded(process);
    in_use.insert(viewer.view);
    ++next;
  }
  std::erase_if(views_, [&](const auto& entry) {
    return !in_use.contains(entry.first) && !table.HasAnyUnder(ProcPath(entry.second.root.get()));
  });
}

}  // namespace shmwarden
