#include "libclient/preload/copies.h"

#include <pthread.h>

#include <array>
#include <atomic>

namespace shmwarden::preload {
namespace {

struct Copy {
  std::atomic<int (*)()> inside;
  std::atomic<pthread_t> last_asked;
};

// They are filled in order and never emptied, since no copy is ever unloaded. One that is both
// loaded by us and makes itself known takes two.
std::array<Copy, 8> copies;
std::atomic<SeeHook> chosen;

bool Remember(int (*inside)()) {
  for (Copy& copy : copies) {
    int (*there)() = nullptr;
    if (copy.inside.compare_exchange_strong(there, inside) || there == inside) return true;
  }
  return false;
}

void Meet(const LibraryCopy& copy) {
  if (!Remember(copy.inside)) return;
  SeeHook none = nullptr;
  if (!chosen.compare_exchange_strong(none, copy.see) && copy.has_python_job) chosen = copy.see;
}

}  // namespace

SeeHook ChosenCopy() { return chosen; }

bool IsInsideACopy() {
  for (Copy& copy : copies) {
    const auto inside = copy.inside.load();
    if (inside == nullptr) break;
    const bool is_inside = inside() != 0;
    copy.last_asked = pthread_self();
    if (is_inside) return true;
  }
  return false;
}

bool IsKnownToBeInsideACopy() {
  for (const Copy& copy : copies) {
    const auto inside = copy.inside.load();
    if (inside == nullptr) break;
    if (copy.last_asked == pthread_self() && inside() != 0) return true;
  }
  return false;
}

}  // namespace shmwarden::preload

void shmwarden_preload_meet(const LibraryCopy* copy) { shmwarden::preload::Meet(*copy); }
