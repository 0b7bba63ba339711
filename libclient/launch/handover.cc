#include "libclient/launch/handover.h"

#include <sys/file.h>

#include <ctime>
#include <utility>

#include "common/sys/settings.h"
#include "libclient/launch/bare.h"

namespace shmwarden::launch {
namespace {

constexpr std::string_view kLibraryLeaf = "/libshmwarden-preload.so";
// A thread's stack can be small.
constexpr size_t kMostStackBytes = size_t{32} << 10;
// Above those that scripts and programs count on, and yet inside the kernel's first table.
constexpr int kLowestDescriptor = 50;
// The tracker holds the lock for a moment each time that it looks.
constexpr int kMostTriesToLock = 50;

struct Copies {
  bool own = false;
  bool other = false;  // It would not know this run's rules.
};

Copies FindCopies(std::string_view list, std::string_view library) {
  Copies copies;
  while (!list.empty()) {
    const std::string_view part = bare::TakePart(list, ": ");
    if (part.ends_with(kLibraryLeaf)) (part == library ? copies.own : copies.other) = true;
  }
  return copies;
}

char* WriteWithoutLibrary(char* out, std::string_view list) {
  for (const char* separator = ""; !list.empty();) {
    const std::string_view part = bare::TakePart(list, ": ");
    if (!part.ends_with(kLibraryLeaf)) out = bare::Write(out, std::exchange(separator, ":"), part);
  }
  return out;
}

// The loader would list our library with the program's own.
bool IsBeingTraced(const char* entry) {
  return bare::ValueOf(entry, "LD_TRACE_LOADED_OBJECTS") != nullptr ||
         bare::ValueOf(entry, "LD_DEBUG") != nullptr;
}

}  // namespace

bool LockRunFile(int fd) {
  for (int tries = 0; tries < kMostTriesToLock; ++tries) {
    if (syscall(SYS_flock, fd, LOCK_SH | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) break;
    const timespec moment{0, 1'000'000};
    syscall(SYS_nanosleep, &moment, nullptr);
  }
  return false;
}

Handover::Handover(const Parts& parts, Target target, char* const* environment)
    : parts_(parts), environment_(environment) {
  if (target == Target::kMissing) return;
  const bare::KeepErrno keep;
  bool is_on = false;
  std::string_view run_file;
  for (; environment != nullptr && environment[entries_] != nullptr; ++entries_) {
    const char* entry = environment[entries_];
    if (IsBeingTraced(entry)) target = Target::kIsHarmed;
    if (const char* value = bare::ValueOf(entry, settings::kPreload.name)) preload_ = value;
    if (const char* value = bare::ValueOf(entry, settings::kPythonPath.name)) python_path_ = value;
    if (const char* value = bare::ValueOf(entry, settings::kRunFile.name)) run_file = value;
    if (const char* value = bare::ValueOf(entry, settings::kSwitch.name))
      is_on = std::string_view(value) == "1";
  }
  // It may be missing from a new root, or closed to a new user.
  if (syscall(SYS_faccessat, AT_FDCWD, parts.library, R_OK) != 0) target = Target::kIsHarmed;
  const Copies copies = FindCopies(preload_, parts.library);
  const bool is_wanted =
      target == Target::kFits || (target == Target::kIgnoresIt && parts.stays_in_place);
  const bool is_in_a_run = is_on && !run_file.empty();
  drops_library_ =
      target == Target::kIsHarmed ? copies.own || copies.other : copies.other && is_in_a_run;
  adds_library_ = is_in_a_run && is_wanted && (!copies.own || drops_library_);
  std::string_view rest = python_path_;
  adds_boot_ = is_on && *parts.boot != '\0' && !bare::TakePart(rest, ":").ends_with(kBootDirectory);
  if (BytesNeeded() > kMostStackBytes) adds_library_ = drops_library_ = adds_boot_ = false;
  loads_library_ = target == Target::kFits && (copies.own || adds_library_);
  if (!loads_library_ || run_file != parts.run_file) PassDescriptor();
}

Handover::~Handover() {
  const bare::KeepErrno keep;
  if (descriptor_ >= 0) syscall(SYS_close, descriptor_);
}

void Handover::PassDescriptor() {
  const bare::File file(AT_FDCWD, parts_.run_file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file.get() >= 0 && LockRunFile(file.get()))
    descriptor_ = static_cast<int>(syscall(SYS_fcntl, file.get(), F_DUPFD, kLowestDescriptor));
}

size_t Handover::BytesNeeded() const {
  if (!adds_library_ && !drops_library_ && !adds_boot_) return 0;
  constexpr size_t kForNamesAndEnds = 64;
  return (entries_ + 3) * sizeof(char*) + kForNamesAndEnds + preload_.size() +
         std::string_view(parts_.library).size() +
         (adds_boot_ ? python_path_.size() + std::string_view(parts_.boot).size() : 0);
}

char* const* Handover::Write(void* memory) const {
  char** const entries = static_cast<char**>(memory);
  char** next = entries;
  char* text = reinterpret_cast<char*>(entries + entries_ + 3);
  for (size_t index = 0; index < entries_; ++index) {
    char* entry = environment_[index];
    const bool is_replaced = bare::ValueOf(entry, kRenamedPreload) != nullptr ||
                             (drops_library_ && bare::ValueOf(entry, settings::kPreload.name)) ||
                             (adds_boot_ && bare::ValueOf(entry, settings::kPythonPath.name));
    if (!is_replaced) *next++ = entry;
  }
  if (adds_boot_) {
    *next++ = text;
    text = 1 + bare::Write(text, settings::kPythonPath.name, "=", parts_.boot,
                           python_path_.empty() ? "" : ":", python_path_);
  }
  char* const value = bare::Write(text, settings::kPreload.name, "=");
  char* const end = drops_library_ ? WriteWithoutLibrary(value, preload_)
                                   : bare::Write(value, adds_library_ ? preload_ : "");
  // Ours comes last, so that an allocator or a sanitizer of the user's keeps its place.
  if (adds_library_) bare::Write(end, end == value ? "" : ":", parts_.library);
  if (*value != '\0') *next++ = text;
  *next = nullptr;
  return entries;
}

}  // namespace shmwarden::launch
