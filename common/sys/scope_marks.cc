#include "common/sys/scope_marks.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_system.h"
#include "common/sys/process.h"
#include "common/sys/state_dir.h"

namespace shmwarden {
namespace {

// A mark is the execute bit of a file that is there whenever the mark matters.
const char* FileOf(ScopeMark mark) {
  constexpr std::array kFiles{state_file::kTrackerLock, state_file::kClientsLock,
                              state_file::kStartLock, state_file::kDatabase};
  return kFiles.at(static_cast<size_t>(mark));
}

std::string HostId() {
  utsname system{};
  uname(&system);
  return Hex(Hash(Concat(system.nodename, ' ', ReadFile("/etc/machine-id", 64).value_or(""))));
}

SystemTime BootTime() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return SystemNow() - ToSystemTime(up).time_since_epoch();
}

// Namespaces of all types draw on one pool of numbers.
bool HasBeenReused(uint64_t number) {
  for (const char* type : {"mnt", "ipc", "net", "uts", "cgroup", "user"}) {
    if (NamespaceId(type) == number) return number != 0;
  }
  return false;
}

}  // namespace

bool SetMark(const OwnedDir& scope, ScopeMark mark, bool is_set) {
  return scope.SetMode(FileOf(mark), is_set ? S_IRWXU : S_IRUSR | S_IWUSR);
}

// Some file systems show every file as executable by all.
bool HasMark(const OwnedDir& scope, ScopeMark mark) {
  const auto facts = scope.Stat(FileOf(mark));
  return facts && (facts->stx_mode & ACCESSPERMS) == S_IRWXU;
}

void WriteOrigin(const OwnedDir& scope) {
  if (scope.Has(state_file::kOrigin)) return;
  scope.WriteNote(state_file::kOrigin,
                  Concat(BootId(), ' ', HostId(), ' ', NamespaceId("pid"), ' ',
                         ReadStat(1).value_or(ProcessStat{}).start, ' ', NamespaceId("time")));
}

Origin OriginOf(const OwnedDir& scope) {
  const std::string note = scope.ReadNote(state_file::kOrigin).value_or("");
  const auto words = Split(note, ' ');
  const std::string boot = BootId();
  if (words.size() < 5 || words[0].empty() || boot.empty()) {
    // Release 0.1 leaves no note.
    const bool is_local = FileSystemOf(scope.OpenFile(".", O_PATH).get()) != FileSystem::kOther;
    return is_local ? Origin::kThisBoot : Origin::kElsewhere;
  }
  if (words[0] == boot) {
    const uint64_t pids = ParseNumber<uint64_t>(words[2]).value_or(0);
    // Start times can be compared only within one time namespace.
    const auto init = ReadStat(1);
    const bool has_new_init = pids == NamespaceId("pid") && init && words[3] != "0" &&
                              words[3] != std::to_string(init->start) &&
                              words[4] == std::to_string(NamespaceId("time"));
    return has_new_init || HasBeenReused(pids) ? Origin::kEnded : Origin::kThisBoot;
  }
  // Machines that were made from one image can have one name, so it must also be older than our
  // boot.
  const auto beat = scope.Stat(state_file::kTrackerLock);
  const bool is_older = !beat || ToSystemTime(beat->stx_mtime) < BootTime();
  return words[1] == HostId() && is_older ? Origin::kEnded : Origin::kElsewhere;
}

}  // namespace shmwarden
