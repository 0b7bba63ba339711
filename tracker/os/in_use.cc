#include "tracker/os/in_use.h"

#include <linux/magic.h>
#include <sys/shm.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <csignal>

#include "common/sys/fd.h"
#include "common/sys/process_scan.h"
#include "common/sys/tree.h"
#include "libclient/posix/sysv.h"

namespace shmwarden {
namespace {

// How long after its intent a create can be, in a process that was not stopped in between.
constexpr Duration kCreateWindow = 2s;

// The kernel grants a write lease only on a file that nobody else has open or mapped.
Use ProbeLease(int parent, const std::string& leaf, bool& lease_is_proof) {
  const Fd file = OpenAt(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (!file) return errno == EWOULDBLOCK ? Use::kInUse : Use::kCannotTell;
  struct statfs system {};
  lease_is_proof = fstatfs(file.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
  // An open during the lease sends a signal, by default a fatal one.
  if (fcntl(file.get(), F_SETSIG, SIGURG) != 0) return Use::kCannotTell;
  if (fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0) return Use::kUnused;
  return errno == EAGAIN ? Use::kInUse : Use::kCannotTell;
}

bool BornInWindow(SystemTime born, SystemTime not_before) {
  return born >= not_before && born - not_before <= kCreateWindow;
}

// System V stamps whole seconds.
bool IsFreshSysv(const SysvFacts& facts, const Message& intent, int32_t pid) {
  return facts.uid == geteuid() && !facts.used &&
         (intent.kind != Kind::kSysvShm || facts.creator_pid == pid) &&
         BornInWindow(facts.changed, std::chrono::floor<std::chrono::seconds>(intent.not_before));
}

std::optional<Intended> FindIntendedSysv(const Message& intent, int32_t pid) {
  const auto found = [](std::string name, const SysvFacts& facts) {
    return Intended{std::move(name), {.identity = facts.identity, .born = facts.changed}};
  };
  if (!SysvIdOf(intent.name)) {
    const auto facts = StatSysv(intent.kind, intent.name);
    if (facts && IsFreshSysv(*facts, intent, pid)) return found(intent.name, *facts);
    return std::nullopt;
  }
  // A private segment had no name yet. Ids rise, so the last that fits is the one.
  if (intent.kind != Kind::kSysvShm) return std::nullopt;
  std::optional<SysvFacts> newest;
  shmid_ds scratch{};
  for (int index = shmctl(0, SHM_INFO, &scratch); index >= 0; --index) {
    const auto facts = StatSysvId(intent.kind, shmctl(index, SHM_STAT, &scratch));
    if (facts && facts->key == IPC_PRIVATE && IsFreshSysv(*facts, intent, pid) &&
        (!newest || facts->id > newest->id)) {
      newest = facts;
    }
  }
  return newest ? std::optional(found(SysvIdName(newest->id), *newest)) : std::nullopt;
}

}  // namespace

Use ProbeUse(Kind kind, const std::string& name) {
  if (IsSysv(kind)) {
    const auto facts = kind == Kind::kSysvShm ? StatSysv(kind, name) : std::nullopt;
    return !facts ? Use::kCannotTell : facts->used ? Use::kInUse : Use::kUnused;
  }
  const std::string path = PathOf(kind, name);
  Use use = Use::kUnused;
  bool lease_is_proof = false;
  if (kind == Kind::kDir) {
    WalkTree(AT_FDCWD, path, false,
             [&](int at, const std::string& leaf, const struct statx& facts) {
               if (S_ISREG(facts.stx_mode)) use = ProbeLease(at, leaf, lease_is_proof);
               return use == Use::kUnused;
             });
  } else {
    use = ProbeLease(AT_FDCWD, path, lease_is_proof);
  }
  if (use != Use::kUnused || (lease_is_proof && kind != Kind::kDir)) return use;
  return FindUsers(path).empty() ? Use::kUnused : Use::kInUse;
}

std::optional<Intended> FindIntended(const Message& intent, int32_t pid) {
  if (IsSysv(intent.kind)) return FindIntendedSysv(intent, pid);
  const Result<ObjectFacts> facts = Inspect(intent.kind, intent.name, intent.identity.scheme);
  if (!facts.ok() || facts->uid != geteuid()) return std::nullopt;
  const auto is_empty = [&] {
    return intent.kind == Kind::kDir ? List(intent.name).empty() : facts->bytes == 0;
  };
  const bool is_it = intent.identity.known()
                         ? facts->identity == intent.identity
                         : BornInWindow(facts->born, intent.not_before) && is_empty() &&
                               ProbeUse(intent.kind, intent.name) == Use::kUnused;
  return is_it ? std::optional(Intended{intent.name, *facts}) : std::nullopt;
}

}  // namespace shmwarden
