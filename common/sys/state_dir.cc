#include "common/sys/state_dir.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr size_t kPidPartLength = 12;
constexpr size_t kScopeLength = kPidPartLength + 1 + 8;
constexpr Duration kSweeperPatience = 400ms;

// Namespace numbers repeat from one container to the next, so pid 1's start time goes in too. The
// time namespace shifts every start time.
std::string ScopeName() {
  const uint64_t pids = Hash(Concat(BootId(), ' ', NamespaceId("pid"), ' ', NamespaceId("time"),
                                    ' ', ReadStat(1).value_or(ProcessStat{}).start));
  const uint64_t objects = Hash(Concat(NamespaceId("ipc"), ' ', NamespaceId("mnt")));
  return Concat(Hex(pids >> 16, kPidPartLength), '-', Hex(objects >> 32, 8));
}

bool IsScopeName(std::string_view name) {
  return name.size() == kScopeLength && name[kPidPartLength] == '-' &&
         name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

Status CheckDirectory(const std::string& path, mode_t forbidden_bits) {
  const auto refuse = [&](std::string_view why) {
    return Error{kForbidden,
                 Concat("the state directory ", Quoted(path), ' ', why,
                        "; remove it, or set SHMWARDEN_DIR to a directory of your own")};
  };
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0) {
    const int failure = errno;
    return SystemError("cannot use the state directory " + Quoted(path), failure);
  }
  if (S_ISLNK(facts.st_mode)) return refuse("is a symbolic link");
  if (!S_ISDIR(facts.st_mode)) return refuse("is not a directory");
  if (facts.st_uid != geteuid()) return refuse(Concat("belongs to uid ", facts.st_uid));
  if ((facts.st_mode & forbidden_bits) != 0) return refuse("is open to other users");
  return {};
}

Status MakeDirectory(const std::string& path, mode_t forbidden_bits) {
  Status status = CheckDirectory(path, forbidden_bits);
  if (!status.Is(ENOENT)) return status;
  if (mkdir(path.c_str(), 0700) == 0) {
    chmod(path.c_str(), 0700);  // Whatever the umask.
  } else if (const int failure = errno; failure != EEXIST) {
    Error error = SystemError("cannot make the state directory " + Quoted(path), failure);
    error.message += "; set SHMWARDEN_DIR to a directory that you can write to";
    return error;
  }
  return CheckDirectory(path, forbidden_bits);
}

void MakeParents(const std::string& path) {
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
}

}  // namespace

StateDir StateDir::OfThisProcess() {
  const char* chosen = settings::kDir.Get();
  if (*chosen == '\0') {
    return {Concat(kShmDirectory, "/.shmwarden-", geteuid()), ScopeName()};
  }
  const std::string path =
      *chosen == '/' ? chosen : Concat(RealPath(".").value_or(""), '/', chosen);
  // Without a trailing slash, which would make lstat follow a link.
  return {TidyPath(path), ScopeName()};
}

// A user's own SHMWARDEN_DIR may be readable by others, or writable by the user's group under a
// umask of 002. The scope within it is not.
Status StateDir::Check() const {
  SHMWARDEN_TRY(CheckDirectory(root_, S_IWOTH));
  return CheckDirectory(path_, S_IRWXG | S_IRWXO);
}

Result<Fd> StateDir::Enter() const {
  if (!Exists(root_)) MakeParents(root_);
  const SteadyTime deadline = SteadyNow() + kSweeperPatience;
  do {
    SHMWARDEN_TRY(MakeDirectory(root_, S_IWOTH));
    const Status made = MakeDirectory(path_, S_IRWXG | S_IRWXO);
    if (!made.ok() && !made.Is(ENOENT)) return made.error();
    Fd scope = Open(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!scope && errno != ENOENT) return SystemError("cannot open the state directory");
    // A sweeper may hold the scope now, and may have removed it by the time that it lets go.
    const bool locked = scope && LockFile(scope.get(), LockMode::kShared) != LockOutcome::kBusy;
    struct stat facts {};
    if (locked && fstat(scope.get(), &facts) == 0 && facts.st_nlink > 0) {
      SHMWARDEN_TRY(MakeDirectory(journals(), S_IRWXG | S_IRWXO));
      SHMWARDEN_TRY(MakeDirectory(jobs(), S_IRWXG | S_IRWXO));
      return scope;
    }
    Nap(1ms);
  } while (SteadyNow() < deadline);
  return Error{kTimedOut, Concat("another tracker is sweeping ", Quoted(path_), "; try again")};
}

std::vector<StateDir> StateDir::OtherScopes() const {
  std::vector<StateDir> scopes;
  for (const std::string& name : List(root_)) {
    StateDir scope(root_, name);
    if (IsScopeName(name) && scope.path_ != path_ && scope.Check().ok()) {
      scopes.push_back(std::move(scope));
    }
  }
  return scopes;
}

bool StateDir::SharesPidsWith(const StateDir& other) const {
  return LeafOf(path_).substr(0, kPidPartLength) == LeafOf(other.path_).substr(0, kPidPartLength);
}

}  // namespace shmwarden
