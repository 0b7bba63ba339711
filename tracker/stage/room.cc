#include "tracker/stage/room.h"

#include <fmt/format.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_system.h"
#include "libclient/link/session.h"
#include "tracker/machine/cgroup_paths.h"

namespace shmwarden {
namespace {

// The record, the turn, and the tracker's own files may have to fit beside it.
constexpr uint64_t kSpareInodes = 4;

// The lowest that our cgroup and those above it have in that file.
std::optional<uint64_t> CgroupLimit(const std::string& file) {
  const std::vector<CgroupPath> cgroups =
      ParseCgroups(ReadFile("/proc/self/cgroup", kLongestCgroupList).value_or(""));
  const auto unified = std::ranges::find(cgroups, "", &CgroupPath::hierarchy);
  std::optional<uint64_t> lowest;
  for (std::string group = unified != cgroups.end() ? unified->path : "/";;
       group = ParentOf(group)) {
    const std::string text = ReadFile(Concat("/sys/fs/cgroup", group, '/', file)).value_or("");
    if (const auto limit = ParseNumber<uint64_t>(text.substr(0, text.find('\n'))))
      lowest = std::min(*limit, lowest.value_or(*limit));
    if (group == "/") return lowest;
  }
}

// The pages of a tmpfs count against the job that writes them, which is killed at its limit.
std::optional<uint64_t> MemoryLimit() {
  const std::optional<uint64_t> memory = CgroupLimit("memory.max");
  struct sysinfo machine {};
  if (!memory || sysinfo(&machine) != 0) return std::nullopt;
  const uint64_t swap = uint64_t{machine.totalswap} * machine.mem_unit;
  return *memory + std::min(swap, CgroupLimit("memory.swap.max").value_or(swap));
}

struct Room {
  uint64_t free = UINT64_MAX;
  uint64_t total = UINT64_MAX;
  uint64_t free_inodes = UINT64_MAX;

  bool Holds(const Survey& survey) const {
    return survey.room + static_cast<uint64_t>(getpagesize()) <= free &&
           survey.inodes + kSpareInodes <= free_inodes;
  }
};

Room RoomIn(const std::string& directory) {
  struct statvfs space {};
  Room room;
  if (statvfs(directory.c_str(), &space) != 0) return room;
  // A file system with no limit gives 0.
  if (space.f_blocks != 0)
    room = {space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize};
  if (space.f_files != 0) room.free_inodes = space.f_favail;
  return room;
}

// It waits for as long as room keeps coming back, and no longer.
Room ReclaimFor(const Survey& survey, const std::string& directory) {
  Room room = RoomIn(directory);
  for (bool is_growing = survey.room <= room.total; is_growing && !room.Holds(survey);) {
    (void)Session()->Ask({op::Sweep{}});
    Nap(50ms);
    const Room before = std::exchange(room, RoomIn(directory));
    is_growing = room.free > before.free || room.free_inodes > before.free_inodes;
  }
  return room;
}

}  // namespace

Status CheckRoom(const std::string& source, const Survey& survey, const std::string& directory) {
  const auto refuse = [&](const std::string& but) {
    return Error{SystemCode(ENOSPC), fmt::format("{} does not fit: it needs {}, and {}",
                                                 Quoted(source), HumanBytes(survey.room), but)};
  };
  if (survey.largest_file > FileSizeLimit())
    return refuse(fmt::format("`ulimit -f` allows a file only {}", HumanBytes(FileSizeLimit())));
  const bool is_in_memory = FileSystemOf(Open(directory, O_PATH).get()) == FileSystem::kMemory;
  if (const auto limit = is_in_memory ? MemoryLimit() : std::nullopt;
      limit && survey.room > *limit) {
    return refuse(
        fmt::format("{} counts against this job's memory limit of {}; raise that, or "
                    "choose a place on a disk",
                    Printable(directory), HumanBytes(*limit)));
  }
  const Room room = ReclaimFor(survey, directory);
  if (room.Holds(survey)) return {};
  if (survey.inodes + kSpareInodes > room.free_inodes) {
    return refuse(fmt::format("{} inodes, of which {} has only {} free", survey.inodes,
                              Printable(directory), room.free_inodes));
  }
  return refuse(fmt::format("{} has {} free of {}; make room there, or choose another place",
                            Printable(directory), HumanBytes(room.free), HumanBytes(room.total)));
}

}  // namespace shmwarden
