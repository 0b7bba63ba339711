#include "tracker/usage/other_volumes.h"

#include <fmt/format.h>

#include <set>

#include "common/base/places.h"
#include "tracker/machine/mount_table.h"
#include "tracker/machine/process_search.h"
#include "tracker/machine/sysv_table.h"
#include "tracker/usage/accounting.h"

namespace shmwarden {
namespace {

// Each takes a descriptor, and any user can make them.
constexpr size_t kMostContainers = 500;

struct ContainersShm {
  ProcessFacts first;
  Fd directory;
};

// The process's owner has laid out that tree, so no link in it is followed, and what is reached
// must be the tmpfs that the kernel lists there.
Fd OpenShmOf(const std::string& directory, uint64_t device) {
  Fd at = Open(directory + "/root", O_PATH | O_DIRECTORY);
  for (const char* part : {"dev", "shm"})
    at = at ? OpenAt(at.get(), part, O_PATH | O_DIRECTORY | O_NOFOLLOW) : Fd();
  const auto facts = at ? PeekAt(at.get(), "") : std::nullopt;
  return facts && InodeOf(*facts).first == device ? std::move(at) : Fd();
}

std::vector<ContainersShm> FindContainers(Usage& usage) {
  struct Seen {
    std::mutex mutex;
    std::set<std::string> namespaces;
    std::set<uint64_t> devices;
  };
  const auto seen = std::make_shared<Seen>();
  // One that is mounted here too, as Docker's are not, is still a container's.
  if (const auto own = PeekAt(OpenShm().get(), "")) seen->devices.insert(InodeOf(*own).first);
  ProcessSearch<ContainersShm> search(
      [seen](const Listed& process, Pulse&) -> std::optional<ContainersShm> {
        const auto is_first = [&](auto& set, const auto& value) {
          const std::lock_guard lock(seen->mutex);
          return seen->devices.size() <= kMostContainers && set.insert(value).second;
        };
        const std::optional<std::string> mounts = ReadLink(process.directory + "/ns/mnt");
        if (!mounts || !is_first(seen->namespaces, *mounts)) return std::nullopt;
        for (const MountEntry& mount : ReadMounts(process.directory)) {
          if (mount.point != kShmDirectory || mount.type != "tmpfs") continue;
          Fd directory = OpenShmOf(process.directory, mount.device);
          if (!directory || !is_first(seen->devices, mount.device)) continue;
          if (auto facts = ReadProcessFacts(process))
            return ContainersShm{std::move(*facts), std::move(directory)};
        }
        return std::nullopt;
      });
  auto outcome = search.Finish();
  if (usage.stuck_processes.empty()) usage.stuck_processes = outcome.stuck;
  return std::move(outcome.findings);
}

Volume SysvVolume(Usage& usage) {
  Volume volume{"sysv", "System V segments"};
  std::map<uint64_t, std::vector<const Holder*>> attached;
  for (const Holder& holder : usage.holders) {
    for (const HeldFile& file : holder.files) {
      if (file.lost_path.starts_with("/SYSV")) attached[file.inode.second].push_back(&holder);
    }
  }
  for (const SysvSegment& segment : ListSysvSegments()) {
    const Result<ProcessFacts> live = segment.LookAtCreator();
    MakerFacts& creator = usage.creators.emplace_back(MakerFacts{{segment.creator}, segment.uid});
    if (live.ok()) creator = {live->key, live->uid, live->command, live->placement, live->unit};
    Item item{.uid = segment.uid,
              .name = segment.name,
              .bytes = segment.bytes,
              .allocated = segment.allocated,
              .changed = segment.last_used};
    // Another IPC namespace has the same ids.
    if (segment.attachments > 0) item.holders = attached[static_cast<uint64_t>(segment.id)];
    if (segment.creator != 0 && (live.ok() || item.holders.empty())) item.maker = &creator;
    volume.items.push_back(std::move(item));
  }
  return volume;
}

}  // namespace

void AccountForOtherVolumes(Usage& usage, const std::function<void(size_t)>& progress) {
  const auto add = [&](std::string_view type, std::string title, const Fd& directory) {
    Volume& volume =
        usage.others.emplace_back(AccountFor(ListVolume(directory, progress), usage.holders));
    volume.type = type;
    volume.title = std::move(title);
  };
  usage.others.push_back(SysvVolume(usage));
  const auto is_memfd = [](const HeldFile& file) { return file.lost_path.starts_with("/memfd:"); };
  usage.others.push_back({"memfd", "memfds", std::nullopt, UnlinkedItems(usage.holders, is_memfd)});
  std::set<uint64_t> devices;
  for (const MountEntry& mount : ReadMounts()) {
    const Fd directory = mount.type == "hugetlbfs" ? Open(mount.point, O_PATH | O_DIRECTORY) : Fd();
    if (directory && devices.insert(mount.device).second)
      add("hugetlbfs", "hugetlbfs at " + mount.point, directory);
  }
  for (const auto& [first, directory] : FindContainers(usage)) {
    const std::string_view name =
        first.unit.starts_with("container ") ? std::string_view(first.unit) : "the container";
    add("container",
        fmt::format("/dev/shm of {} of process {} ({})", name, first.key.pid, first.command),
        directory);
  }
}

}  // namespace shmwarden
