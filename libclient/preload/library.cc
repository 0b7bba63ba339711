// Loads libshmwarden when there is first something to tell it.
#include <dlfcn.h>

#include <array>
#include <climits>

#include "libclient/launch/bare.h"
#include "libclient/preload/copies.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/safety.h"
#include "libclient/preload/surroundings.h"

namespace shmwarden::preload {
namespace {

constexpr int kForTheCLibrarysOwnUse = INT_MIN;  // __RTLD_DLOPEN
// Before glibc 2.34, libshmwarden needs this. Until it is loaded the C library's mutexes do
// nothing, so one that the program holds across that moment could not be unlocked.
constexpr const char* kThreads = "libpthread.so.0";

std::atomic<bool> is_ready;
std::atomic<bool> has_given_up;
std::atomic<long> loading_thread;

// Before glibc 2.34, dlopen is in a library that the program need not have.
const link_map* OpenLibrary(const char* path, int mode) {
  using Open = void* (*)(const char*, int);
  if (void* usual = FindAtStart("dlopen"))
    return static_cast<link_map*>(reinterpret_cast<Open>(usual)(path, mode));
  const auto inner = reinterpret_cast<Open>(FindAtStart("__libc_dlopen_mode"));
  return static_cast<link_map*>(inner != nullptr ? inner(path, mode | kForTheCLibrarysOwnUse)
                                                 : nullptr);
}

// If the program has a copy already, that is the one: a process should have one client.
[[gnu::noinline]] const link_map* OpenClientLibrary() {
  if (const link_map* loaded = OpenLibrary(CLIENT_LIBRARY, RTLD_NOW | RTLD_NOLOAD)) return loaded;
  if (ChosenCopy() != nullptr) return nullptr;
  if (HasStartedWithoutThreads() && OpenLibrary(kThreads, RTLD_LAZY | RTLD_NOLOAD) == nullptr)
    return nullptr;
  const std::string_view own = Here().parts.library;
  std::array<char, PATH_MAX + sizeof CLIENT_LIBRARY> path;
  if (own.size() >= PATH_MAX) return nullptr;
  bare::Write(path.data(), std::string_view(own.data(), own.rfind('/') + 1), CLIENT_LIBRARY);
  return OpenLibrary(path.data(), RTLD_NOW);
}

// MSan, TSan and valgrind would report on what the library and its safety checks do.
bool IsUnderAChecker() {
  return FindAtStart("__msan_init") != nullptr || FindAtStart("__tsan_init") != nullptr ||
         FindAtStart("_vgnU_freeres") != nullptr;
}

// One from an earlier release does not make itself known.
void FindCopy() {
  if (const link_map* library = OpenClientLibrary()) {
    const LibraryCopy copy{reinterpret_cast<SeeHook>(FindIn(library, "shmwarden_hook_see")),
                           reinterpret_cast<int (*)()>(FindIn(library, "shmwarden_hook_inside"))};
    if (copy.see != nullptr && copy.inside != nullptr) shmwarden_preload_meet(&copy);
  } else if (void* error = FindAtStart("dlerror")) {
    // The program must not find a failure of ours there.
    reinterpret_cast<decltype(&dlerror)>(error)();
  }
}

bool Load() {
  // The loader allocates, and an allocator may come back here.
  const long thread = syscall(SYS_gettid);
  if (has_given_up || loading_thread.exchange(thread) == thread) return false;
  FindCopy();
  is_ready = ChosenCopy() != nullptr;
  has_given_up = !is_ready;
  loading_thread = 0;
  return is_ready;
}

}  // namespace

void LoadThreadsEarly() {
  if (HasStartedWithoutThreads()) OpenLibrary(kThreads, RTLD_LAZY);
}

bool Tell(SeenCall seen) {
  const Surroundings& here = Here();
  if (here.sees() && !is_ready && !has_given_up && IsUnderAChecker()) has_given_up = true;
  if (!here.sees() || has_given_up) return false;
  const bare::KeepErrno keep;
  // The shim's own creates need go no further.
  if (IsKnownToBeInsideACopy()) return false;
  // POSIX allows no handler to make a segment, so one that does, as PostgreSQL's, has taken care of
  // what it interrupts. Only --native counts on that.
  const bool is_trusted = seen.kind != 0 && here.parts.stays_in_place;
  if (IsAfterVfork() || (!is_trusted && MayBeInSignalHandler())) return false;
  if (IsInsideACopy()) return false;
  if (!is_ready && (!Load() || IsInsideACopy())) return false;
  seen.run_file = here.parts.run_file;
  seen.rules = here.rules;
  seen.files = here.files;
  seen.lifetime = here.lifetime;
  return ChosenCopy()(&seen) == kHookReadyToOpen;
}

}  // namespace shmwarden::preload
