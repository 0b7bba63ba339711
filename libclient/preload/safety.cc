#include "libclient/preload/safety.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdint>

#include "libclient/launch/bare.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/surroundings.h"

namespace shmwarden::preload {
namespace {

// As the kernel has it.
struct Disposition {
  uintptr_t handler;
  unsigned long flags;
  uintptr_t restorer;
  uint64_t mask;
};

// A handler runs with its signal blocked, but for these.
std::atomic<uint64_t> undeferred_signals;

std::atomic<bool> uses_alternate_stack;

// A stack of its own gives a handler away for less than a search does.
void NoteUndeferred(int number, bool is_on_alternate_stack = false) {
  const bool is_a_crash = number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
                          number == SIGILL || number == SIGABRT;
  if (is_a_crash && is_on_alternate_stack) {
    uses_alternate_stack = true;
  } else if (number >= 1 && number <= 64) {
    undeferred_signals |= uint64_t{1} << (number - 1);
  }
}

bool IsOnAlternateStack() {
  stack_t stack{};
  return uses_alternate_stack && syscall(SYS_sigaltstack, nullptr, &stack) == 0 &&
         (stack.ss_flags & SS_ONSTACK) != 0;
}

constexpr uintptr_t kStackPageBytes = 4096;
// No handler is likely to be this deep in its own calls.
constexpr uintptr_t kStackBytesSearched = 16 * kStackPageBytes;

// The kernel reads the set before it looks at the request, which here is not valid.
bool IsReadable(uintptr_t address) {
  return syscall(SYS_rt_sigprocmask, ~0, address, nullptr, sizeof(uint64_t)) != 0 &&
         errno != EFAULT;
}

#if defined(__x86_64__)
// A handler may have put the default back, and the C library's restorer then still shows.
bool MayHaveHandler(const Disposition& its) {
  return its.handler > reinterpret_cast<uintptr_t>(SIG_IGN) || its.restorer != 0;
}
// A handler's frame starts with the address that it returns to, a few flags and a null pointer.
bool IsInFrameOfHandler(const uintptr_t* word, const Disposition& its) {
  return word[0] == its.restorer && word[1] < 8 && word[2] == 0;
}
#elif defined(__aarch64__)
// Nothing shows that a handler has put the default back.
bool MayHaveHandler(const Disposition& /*its*/) { return true; }
// The kernel saves the vector registers under a mark and their size. It is compared in halves, so
// that the whole word is not on the stack through us.
bool IsInFrameOfHandler(const uintptr_t* word, const Disposition& /*its*/) {
  const auto* halves = reinterpret_cast<const volatile uint32_t*>(word);
  return halves[0] == FPSIMD_MAGIC && halves[1] == sizeof(fpsimd_context);
}
#else
bool MayHaveHandler(const Disposition& /*its*/) { return true; }
bool IsInFrameOfHandler(const uintptr_t* /*word*/, const Disposition& /*its*/) { return true; }
#endif

[[gnu::noinline]] bool HasFrameOfHandler(const Disposition& its) {
  const auto start = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  uintptr_t end = (start | (kStackPageBytes - 1)) + 1;
  while (end - start < kStackBytesSearched && IsReadable(end)) end += kStackPageBytes;
  const auto* last = reinterpret_cast<const uintptr_t*>(end) - 3;
  for (const auto* word = reinterpret_cast<const uintptr_t*>(start); word <= last; ++word) {
    if (IsInFrameOfHandler(word, its)) return true;
  }
  return false;
}

// Zero unless the C library has no threads, as before glibc 2.34 in a program without libpthread.
long known_pid = 0;
void NotePid() { known_pid = syscall(SYS_getpid); }

}  // namespace

void PrepareForVfork() {
  if (FindNext("pthread_getcpuclockid") != nullptr) return;
  using AddHandlers = int (*)(void (*)(), void (*)(), void (*)(), void*);
  const auto add_handlers = reinterpret_cast<AddHandlers>(FindNext("__register_atfork"));
  // A vfork runs no such handler.
  if (add_handlers != nullptr && add_handlers(nullptr, nullptr, NotePid, nullptr) == 0) NotePid();
}

bool HasStartedWithoutThreads() { return known_pid != 0; }

// The C library's own copy of the thread's id is in the number of its clock, and only its own fork
// brings that up to date.
bool IsAfterVfork() {
  if (known_pid != 0) return known_pid != syscall(SYS_getpid);
  const auto clock_of = Next<decltype(&pthread_getcpuclockid), "pthread_getcpuclockid">();
  clockid_t clock = 0;
  return clock_of(pthread_self(), &clock) == 0 && ~(clock >> 3) != syscall(SYS_gettid);
}

// Many threads block signals for good, so a blocked one is only a reason to look at the stack.
bool MayBeInSignalHandler() {
  if (IsOnAlternateStack()) return true;
  uint64_t suspects = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &suspects, sizeof suspects);
  suspects |= undeferred_signals;
  for (int number = 1; suspects != 0; ++number, suspects >>= 1) {
    Disposition its{};
    if ((suspects & 1) == 0 ||
        syscall(SYS_rt_sigaction, number, nullptr, &its, sizeof its.mask) != 0)
      continue;
    // This is on the stack too, and a restorer with an empty mask after it would pass for a frame.
    static_cast<volatile uint64_t&>(its.mask) = ~uint64_t{0};
    if (MayHaveHandler(its)) return HasFrameOfHandler(its);
  }
  return false;
}

}  // namespace shmwarden::preload

INTERPOSE(int, sigaction, (int number, const struct sigaction* wanted, struct sigaction* before)) {
  if (wanted != nullptr && (wanted->sa_flags & SA_NODEFER) != 0)
    shmwarden::preload::NoteUndeferred(number, (wanted->sa_flags & SA_ONSTACK) != 0);
  return REAL(sigaction)(number, wanted, before);
}

// This is what `signal` is to a program that is compiled as strict C.
INTERPOSE(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  shmwarden::preload::NoteUndeferred(number);
  return REAL(__sysv_signal)(number, handler);
}

// A program that puts itself in a sandbox can be killed for a call that it would never make. It
// gives up new privileges first, but so do launchers whose programs are to be seen.
INTERPOSE(int, prctl, (int option, long second, long third, long fourth, long fifth)) {
  using shmwarden::preload::Surroundings;
  if (option == PR_SET_NO_NEW_PRIVS) LimitDuty(Surroundings::kHandOver);
  if (option == PR_SET_SECCOMP) LimitDuty(Surroundings::kNone);
  return REAL(prctl)(option, second, third, fourth, fifth);
}
