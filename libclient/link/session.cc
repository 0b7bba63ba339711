#include "libclient/link/session.h"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <new>

namespace shmwarden {
namespace {

// A fork zeroes this, also one that runs no handlers. All zeros is an unlocked mutex.
struct PerProcess {
  pthread_mutex_t mutex;
  bool client_is_ours;
};

thread_local bool session_is_open = false;
PerProcess* per_process = nullptr;
Clients* the_clients = nullptr;  // Never destroyed: their locks must last as long as the process.
pthread_once_t once = PTHREAD_ONCE_INIT;

void BeforeFork() {
  if (!session_is_open) pthread_mutex_lock(&per_process->mutex);
}

void InParent() {
  if (!session_is_open) pthread_mutex_unlock(&per_process->mutex);
}

void InChild() {
  InParent();
  per_process->client_is_ours = false;
}

void SetUp() {
  static PerProcess without_wiping{};
  void* page =
      mmap(nullptr, sizeof(PerProcess), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool wipes = page != MAP_FAILED && madvise(page, sizeof(PerProcess), MADV_WIPEONFORK) == 0;
  per_process = wipes ? static_cast<PerProcess*>(page) : &without_wiping;
  // Not on the heap, so that to open a session cannot fail.
  alignas(Clients) static std::array<std::byte, sizeof(Clients)> storage;
  the_clients = new (storage.data()) Clients();
  pthread_atfork(BeforeFork, InParent, InChild);
}

}  // namespace

Session::Session() {
  SHMWARDEN_CHECK(!session_is_open);
  pthread_once(&once, SetUp);
  session_is_open = true;
  pthread_mutex_lock(&per_process->mutex);
  clients_ = the_clients;
  if (!std::exchange(per_process->client_is_ours, true)) clients_->AfterFork();
}

Session::~Session() {
  pthread_mutex_unlock(&per_process->mutex);
  session_is_open = false;
}

bool Session::IsOpenOnThisThread() { return session_is_open; }

}  // namespace shmwarden
