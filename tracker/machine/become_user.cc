#include "tracker/machine/become_user.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/base/text.h"
#include "common/sys/owned_dir.h"
#include "common/sys/process_list.h"

namespace shmwarden {
namespace {

// A tracker that answers without end must not fill the memory of root's cgroup. A tracker that the
// task starts raises this again.
constexpr rlim_t kMostTaskMemory = rlim_t{1} << 30;
// Linux 4.18's <linux/keyctl.h> is not valid C++.
constexpr int kJoinSessionKeyring = 1;

// Only a process with the same group can see what the user's processes have open. A user who has
// no entry gains nothing from the group of a process that is wholly theirs.
gid_t GroupOfAProcessOf(uint32_t uid) {
  for (const Listed& process : OtherProcesses()) {
    const std::vector<std::string> uids = StatusOf(process.directory, "Uid:");
    const std::vector<std::string> gids = StatusOf(process.directory, "Gid:");
    if (gids.empty() || std::ranges::count(uids, std::to_string(uid)) != 4) continue;
    if (const auto gid = ParseNumber<gid_t>(gids[0])) return *gid;
  }
  return kUnmappedUser;
}

// `entry` is null for a user who has none.
Status TakeIdsOf(uint32_t uid, const passwd* entry) {
  const gid_t group = entry != nullptr ? entry->pw_gid : GroupOfAProcessOf(uid);
  const int grouped = entry != nullptr ? initgroups(entry->pw_name, group) : setgroups(0, nullptr);
  // With this bit, the change of user would leave root's capabilities in place.
  if (prctl(PR_GET_SECUREBITS) > 0) prctl(PR_SET_SECUREBITS, 0);
  prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
  if (grouped != 0 || setresgid(group, group, group) != 0 || setresuid(uid, uid, uid) != 0)
    return SystemError(Concat("cannot act as uid ", uid));
  if (uid != 0 && setuid(0) == 0) return Error{kForbidden, "cannot give up root's rights"};
  return {};
}

void LeaveRootsSurroundings() {
  setsid();
  (void)!chdir("/");
  umask(077);
  setpriority(PRIO_PROCESS, 0, std::max(getpriority(PRIO_PROCESS, 0), 0));
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit memory{};
  getrlimit(RLIMIT_DATA, &memory);
  memory.rlim_cur = std::min(memory.rlim_cur, kMostTaskMemory);
  setrlimit(RLIMIT_DATA, &memory);
}

}  // namespace

Error BecomeUserAndRun(uint32_t uid, std::vector<std::string> words) {
  if (uid == UINT32_MAX) return {kBadRequest, "that is no uid"};
  LeaveRootsSurroundings();
  const passwd* entry = getpwuid(uid);
  // The user's rule file is found by it.
  std::string home = Concat("HOME=", entry != nullptr ? entry->pw_dir : "");
  if (const Status taken = TakeIdsOf(uid, entry); !taken.ok()) return taken.error();
  syscall(SYS_keyctl, kJoinSessionKeyring, nullptr);
  CloseAllButStandardStreams();
  // Until the exec the user cannot look into us. It drops what the name services have read as root.
  std::vector<char*> arguments(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  std::array<char*, 2> environment{home.data()};
  execve("/proc/self/exe", arguments.data(), environment.data());
  return SystemError(Concat("uid ", uid, " cannot run shmwarden's program"));
}

}  // namespace shmwarden
