#include "tracker/intake/guarded_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>

#include "common/base/check.h"

namespace shmwarden {
namespace {

struct GuardedRange {
  size_t bytes = 0;
  std::atomic<bool> has_lost_pages = false;
};

// By their starts. The handler may read this, since no code that changes it touches a mapping.
std::map<char*, GuardedRange> guarded_ranges;

bool ReplaceWithZeros(char* address) {
  const auto after = guarded_ranges.upper_bound(address);
  if (after == guarded_ranges.begin()) return false;
  auto& [start, range] = *std::prev(after);
  const auto offset = static_cast<size_t>(address - start);
  if (offset >= range.bytes) return false;
  range.has_lost_pages = true;
  // All that follows the page has been cut off too.
  const size_t whole = offset - offset % static_cast<size_t>(getpagesize());
  return mmap(start + whole, range.bytes - whole, PROT_READ | PROT_WRITE,
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

void OnBusError(int number, siginfo_t* fault, void*) {
  if (fault->si_code == BUS_ADRERR && ReplaceWithZeros(static_cast<char*>(fault->si_addr))) return;
  (void)signal(number, SIG_DFL);
  (void)raise(number);
}

void CatchBusErrors() {
  struct sigaction action {};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  SHMWARDEN_CHECK(sigaction(SIGBUS, &action, nullptr) == 0);
  // A tracker starts with every signal blocked, and a fault whose signal is blocked kills.
  sigset_t bus;
  sigemptyset(&bus);
  sigaddset(&bus, SIGBUS);
  sigprocmask(SIG_UNBLOCK, &bus, nullptr);
}

}  // namespace

GuardedMapping::GuardedMapping(int fd, size_t bytes) : mapping_(fd, bytes, PROT_READ | PROT_WRITE) {
  if (!mapping_) return;
  if (guarded_ranges.empty()) CatchBusErrors();
  guarded_ranges[data()].bytes = bytes;
}

GuardedMapping::~GuardedMapping() { guarded_ranges.erase(data()); }

bool GuardedMapping::HasLostPages() const {
  // The compiler does not know that a read of the mapping can set the flag.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return mapping_ && guarded_ranges.at(data()).has_lost_pages;
}

}  // namespace shmwarden
