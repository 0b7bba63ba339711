#include "tracker/cli/kernel_checks.h"

#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_use.h"
#include "common/sys/inotify.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr rlim_t kComfortableDescriptors = 1024;

Finding Feature(std::string name, bool works, std::string without, std::string advice) {
  if (works) return {std::move(name), Finding::kOk, "available"};
  return {std::move(name), Finding::kNote, std::move(without), std::move(advice)};
}

// A full /dev/shm has a finding of its own.
bool HasNamelessFiles(const std::string& directory) {
  return Open(directory, O_TMPFILE | O_RDWR) || errno == ENOSPC;
}

Finding CheckMounts(const Fd& shm, const struct statx& facts) {
  if (MountOf(shm.get(), "", facts).number) {
    return Feature("mount numbers", ShowsMount(facts), "not from statx: they are read from /proc",
                   "nothing; Linux 5.8 has them");
  }
  return Feature("mount numbers", false, "missing: a directory with directories in it stays",
                 "mount /proc, or use Linux 5.8 or later");
}

Finding CheckLeases() {
  const LeaseSupport support = SupportForLeases();
  const std::string_view outcome =
      CanExamineEveryProcess()
          ? "users are searched for in /proc"
          : "/proc may hide a user, so what a run only saw, or `clean` finds, stays";
  return Feature(
      "leases", support == LeaseSupport::kWhole,
      Concat(support == LeaseSupport::kNone ? "missing: " : "for writers only: ", outcome),
      "use Linux 5.3 or later, outside gVisor");
}

Finding CheckSuccessors(const Fd& shm) {
  if (!shm || !MayRepeat(shm.get(), IdentityOf(shm.get()).scheme))
    return {"segments", Finding::kOk, "can be told from later ones of their names"};
  return {"segments", Finding::kNote,
          "in this /dev/shm one cannot be told from a later one, so all stay",
          "mount a tmpfs on /dev/shm"};
}

// Lock files go there, and so do joblib's arrays when /dev/shm is small.
Finding CheckTemporaryFiles() {
  const std::string path = settings::kTemporary.IsSet() ? settings::kTemporary.Get() : "/tmp";
  const Fd directory = Open(path, O_PATH | O_DIRECTORY);
  if (!directory || !MayRepeat(directory.get(), IdentityOf(directory.get()).scheme))
    return {"temp files", Finding::kOk, "can be told from later files of their names"};
  return {"temp files", Finding::kNote,
          Concat("in ", Quoted(path), " a file cannot be told from a later one: after a kill, ",
                 "files there stay, but for shmwarden's own locks"),
          "set TMPDIR to a tmpfs or a local disk, and allow statx or name_to_handle_at"};
}

}  // namespace

std::vector<Finding> CheckKernel() {
  const std::string path(kShmDirectory);
  const Fd shm = Open(path, O_PATH);
  using Facts = struct statx;
  const Facts facts = StatAt(shm.get(), "").value_or(Facts{});
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return {Feature("pidfd", static_cast<bool>(OpenPidfd(getpid())), "missing: deaths are polled for",
                  "use Linux 5.3 or later, and allow pidfd_open in the seccomp profile"),
          Feature("statx", HasStatx(), "missing: stat stands in, and no file has a birth time",
                  "allow statx in the seccomp profile"),
          Feature("birth times", BirthOf(facts) != SystemTime(),
                  "missing in /dev/shm: a file's other times and a listing stand in",
                  "nothing; tmpfs has them from Linux 5.18"),
          Feature("file handles", IdentityOf(shm.get()).scheme == Identity::Scheme::kHandle,
                  "missing: objects are told apart by inode, and by birth time where there is one",
                  "that is enough on tmpfs; for lock files on disk, allow name_to_handle_at"),
          CheckMounts(shm, facts),
          CheckLeases(),
          Feature("O_TMPFILE", HasNamelessFiles(path),
                  "missing: new objects start under a hidden name", "nothing"),
          Feature("inotify", Inotify::Open().Watch(path, IN_DELETE_SELF) >= 0,
                  "missing: jobs and locks are polled",
                  "raise fs.inotify.max_user_watches and max_user_instances"),
          CheckSuccessors(shm),
          CheckTemporaryFiles(),
          Feature("/proc", ReadStat(1).has_value(), "other users' processes are hidden",
                  "nothing, unless you need `why` to see them: mount /proc without hidepid"),
          Feature("descriptors", limit.rlim_max >= kComfortableDescriptors,
                  fmt::format("only {}: some clients will be polled", limit.rlim_max),
                  "raise ulimit -Hn")};
}

}  // namespace shmwarden
