#include "libclient/preload/surroundings.h"

#include <sys/mman.h>

#include <array>

#include "common/sys/settings.h"
#include "libclient/abi/chosen_lifetime.h"
#include "libclient/launch/bare.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/safety.h"
#include "libclient/preload/symbols.h"

namespace shmwarden::preload {
namespace {

Surroundings here;

// Room for the copies. As a rule they fit the page that the loader has had to write to anyway.
class Texts {
 public:
  // "" for null, and null if there is no room.
  const char* Copy(const char* text) { return text != nullptr ? Copy(std::string_view(text)) : ""; }
  const char* Copy(std::string_view text) {
    char* copy = room_.data() + used_;
    if (text.size() < room_.size() - used_) {
      used_ += text.size() + 1;
    } else {
      const long memory = syscall(SYS_mmap, nullptr, text.size() + 1, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == -1) return nullptr;
      copy = reinterpret_cast<char*>(memory);
    }
    bare::Write(copy, text);
    return copy;
  }

 private:
  size_t used_ = 0;
  std::array<char, 768> room_{};
} texts;

const char* Variable(const settings::Setting& setting) { return bare::Find(environ, setting.name); }

// A lock that is held through a mapping outlasts a program's closing every descriptor, and passes
// to its forks.
void HoldRun(const char* path) {
  const bare::File file(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file.get() >= 0 && launch::LockRunFile(file.get()))
    syscall(SYS_mmap, nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
}

// No entry is taken out of the array, since some runtimes find what follows it by counting.
void LeavePreloadVariable(const launch::Parts& parts) {
  char* last = nullptr;
  int count = 0;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (bare::ValueOf(*entry, settings::kPreload.name) == nullptr) continue;
    last = *entry;
    ++count;
  }
  const std::string_view library = parts.library;
  const std::string_view value =
      last != nullptr ? bare::ValueOf(last, settings::kPreload.name) : "";
  if (!value.ends_with(library) || (parts.stays_in_place && count == 1)) return;
  if (count > 1 || value == library) {
    *bare::Write(last, launch::kRenamedPreload) = '=';
  } else {
    char* const ours = const_cast<char*>(value.data()) + value.size() - library.size() - 1;
    for (size_t index = 0; index <= library.size(); ++index) ours[index] = '\0';
  }
}

const char* CopyBootDirectory() {
  const char* path = Variable(settings::kPythonPath);
  std::string_view rest = path != nullptr ? path : "";
  const std::string_view first = bare::TakePart(rest, ":");
  return first.ends_with(launch::kBootDirectory) ? texts.Copy(first) : "";
}

[[gnu::constructor]] void LookAround() {
  // Before the C library has started there is no environment to look at.
  if (here.duty != Surroundings::kUnknown || environ == nullptr) return;
  const bare::KeepErrno keep;
  here.duty = Surroundings::kNone;
  const char* job_file = Variable(settings::kJobFile);
  const char* run_file = Variable(settings::kRunFile);
  const char* state = Variable(settings::kSwitch);
  const link_map* own = OwnObject();
  const bool is_off = state != nullptr && std::string_view(state) == "0";
  if ((run_file == nullptr && job_file == nullptr) || own == nullptr || is_off) return;
  if (run_file == nullptr) here.files = texts.Copy(Variable(settings::kFiles));
  if (run_file == nullptr) run_file = job_file;
  here.parts = {own->l_name, CopyBootDirectory(), texts.Copy(run_file),
                job_file != nullptr && std::string_view(job_file) == run_file};
  here.rules = texts.Copy(Variable(settings::kRules));
  here.hints = here.files != nullptr ? "shm/*" : texts.Copy(Variable(settings::kHints));
  here.lifetime = LifetimeNamed(Variable(settings::kLifetime), SHMWARDEN_JOB);
  if (!here.parts.boot || !here.parts.run_file || !here.rules || !here.hints) return;
  LeavePreloadVariable(here.parts);
  HoldRun(here.parts.run_file);
  PrepareForVfork();
  here.duty = Surroundings::kHandOverAndSee;
  // Only --native is worth the time that this adds to each start.
  if (here.parts.stays_in_place) LoadThreadsEarly();
}

}  // namespace

const Surroundings& Here() {
  if (here.duty == Surroundings::kUnknown) LookAround();
  return here;
}

void LimitDuty(Surroundings::Duty most) {
  if (Here().duty > most) here.duty = most;
}

}  // namespace shmwarden::preload

// The shmwarden program puts its own objects on record, and its `run` hands over by itself.
extern "C" SHMWARDEN_API void shmwarden_preload_stand_aside(int from_exec_too) {
  using shmwarden::preload::Surroundings;
  LimitDuty(from_exec_too != 0 ? Surroundings::kNone : Surroundings::kHandOver);
}

// For a program with gcc's ASan that gets the library by a route that is not wrapped.
extern "C" SHMWARDEN_API const char* __asan_default_options() { return "verify_asan_link_order=0"; }
