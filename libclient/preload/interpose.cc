#include "libclient/preload/interpose.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/sys/settings.h"
#include "libclient/abi/chosen_lifetime.h"

namespace shmwarden {
namespace {

constexpr const char* kShm = "/dev/shm/";

// Copied at load time, since programs overwrite their environment to set their title.
struct Settings {
  bool active;
  shmwarden_lifetime lifetime;
  char* globs;  // Each ends in a NUL, and an empty one ends them all.
  char* state_dir;
} copied;

enum class Place : uint8_t { kUnknown, kElsewhere, kMaybeInShm };
std::atomic<Place> working_directory;

bool StartsWith(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// The program that started us may have closed the job's descriptor, and we may overwrite our
// environment. A lock that is held through a mapping outlasts both, and passes to our forks.
void HoldJob() {
  const int fd = static_cast<int>(syscall(SYS_openat, AT_FDCWD, settings::kJobFile.Get(),
                                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (fd < 0) return;
  if (flock(fd, LOCK_SH | LOCK_NB) == 0) (void)mmap(nullptr, 1, PROT_NONE, MAP_SHARED, fd, 0);
  close(fd);
}

[[gnu::constructor]] void ReadSettings() {
  const KeepErrno keep;
  copied.lifetime = ChosenLifetime(SHMWARDEN_JOB);
  if (asprintf(&copied.globs, "%s\n", settings::kFiles.Get()) < 0) return;
  for (char* end = copied.globs; (end = strchr(end, '\n')) != nullptr;) *end++ = '\0';
  copied.state_dir = realpath(settings::kDir.Get(), nullptr);
  copied.active = settings::kJob.IsSet() && !settings::IsSwitchedOff();
  if (copied.active) HoldJob();
}

const char* Leaf(const char* path) { return strrchr(path, '/') + 1; }

bool AnyGlob(auto matches) {
  for (const char* glob = copied.globs; *glob == '/'; glob += strlen(glob) + 1) {
    if (matches(glob)) return true;
  }
  return false;
}

bool IsNamedByGlob(const char* path) {
  return AnyGlob([&](const char* glob) { return fnmatch(glob, path, FNM_PATHNAME) == 0; });
}

bool IsTrackerState(const char* path) {
  return StartsWith(path, "/dev/shm/.shmwarden-") ||
         (copied.state_dir != nullptr && StartsWith(path, copied.state_dir) &&
          path[strlen(copied.state_dir)] == '/' &&
          strchr(path + strlen(copied.state_dir) + 1, '/') != nullptr);
}

}  // namespace

bool IsReporting() { return copied.active && shmwarden_hook_inside() == 0; }

unsigned Claim(const char* path) {
  const unsigned by_glob = path != nullptr && IsNamedByGlob(path) ? kHookByGlob : 0U;
  return static_cast<unsigned>(copied.lifetime) << kHookLifetimeShift | kHookSeen | by_glob;
}

void Report(Event event, int kind, const char* name) {
  const KeepErrno keep;
  const HookOp op = event == Event::kRemoved ? kHookUnregister : kHookRegister;
  const unsigned options = event == Event::kCreated ? Claim(kind == 0 ? name : nullptr) | kHookMade
                           : event == Event::kAttached ? kHookAsAttacher
                                                       : kHookHoldOnly;
  shmwarden_hook_send(op, kind, name, options);
}

bool IsPlainlyInShm(const char* name) { return name != nullptr && StartsWith(name, kShm); }

bool IsPlainlyUntracked(int directory, const char* name) {
  if (!copied.active || name == nullptr) return true;
  if (*copied.globs != '\0' || strstr(name, "shm/") != nullptr) return false;
  if (*name == '/' || directory != AT_FDCWD) return *name == '/';
  if (working_directory == Place::kUnknown) {
    const KeepErrno keep;
    std::array<char, 256> path;
    const bool elsewhere =
        getcwd(path.data(), path.size()) != nullptr && !StartsWith(path.data(), "/dev");
    working_directory = elsewhere ? Place::kElsewhere : Place::kMaybeInShm;
  }
  return working_directory == Place::kElsewhere;
}

void ForgetWorkingDirectory() { working_directory = Place::kUnknown; }

bool Path::MakeAbsolute(int directory, const char* name) {
  size_t used = 0;
  if (*name != '/' && directory == AT_FDCWD) {
    if (getcwd(text_.data(), text_.size()) == nullptr) return false;
    used = strlen(text());
  } else if (*name != '/') {
    std::array<char, 32> link{};
    (void)snprintf(link.data(), link.size(), "/proc/self/fd/%d", directory);
    const ssize_t length = readlink(link.data(), text_.data(), text_.size() - 1);
    if (length <= 0) return false;
    used = static_cast<size_t>(length);
  }
  const size_t length = strlen(name);
  if (used + length + 2 > text_.size()) return false;
  if (used > 1) text_[used++] = '/';
  memcpy(text_.data() + used, name, length + 1);
  return text_[0] == '/';
}

bool Path::ResolveParent() {
  Path leaf;
  std::array<char, PATH_MAX> parent;
  char* slash = strrchr(text_.data(), '/');
  memcpy(leaf.text_.data(), slash, strlen(slash) + 1);
  slash[1] = '\0';
  const bool found = realpath(text(), parent.data()) != nullptr;
  const char* start = found && parent[1] != '\0' ? parent.data() : "";
  const int length = snprintf(text_.data(), text_.size(), "%s%s", start, leaf.text());
  return found && static_cast<size_t>(length) < text_.size();
}

bool Path::Resolve(int directory, const char* name) {
  const KeepErrno keep;
  if (name == nullptr || !IsReporting() || !MakeAbsolute(directory, name)) {
    text_[0] = '\0';
    return false;
  }
  const bool may_be = strstr(text(), "/shm/") != nullptr || AnyGlob([&](const char* glob) {
                        return fnmatch(Leaf(glob), Leaf(text()), 0) == 0;
                      });
  if (!may_be || *Leaf(text()) == '\0') return false;
  // A link or a ".." can lead from /dev/shm to files that are meant to last.
  if (!ResolveParent()) {
    text_[0] = '\0';
    return false;
  }
  return !IsTrackerState(text()) && (StartsWith(text(), kShm) || IsNamedByGlob(text()));
}

}  // namespace shmwarden
