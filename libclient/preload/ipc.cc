// POSIX and System V segments, semaphores and queues.
#include <fcntl.h>
#include <semaphore.h>
#include <sys/ipc.h>

#include <cstdarg>

#include "libclient/launch/bare.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/surroundings.h"

using namespace shmwarden;
using namespace shmwarden::preload;

namespace {

// The kernel cannot say who uses an object that has no path, so there a hold is all that shows it.
int Attached(SeenCall seen, int result) {
  const bool has_path = seen.kind == SHMWARDEN_SHM || seen.kind == SHMWARDEN_SEM;
  if (result < 0 || !(has_path ? Here().sees_attaches() : Here().sees_all())) return result;
  seen.action = SeenCall::kAttached;
  seen.result = result;
  Tell(seen);
  return result;
}

SeenCall CallOnName(int kind, const char* name, int flags) {
  return {.action = SeenCall::kCreate,
          .flags = (flags & O_EXCL) != 0 ? SeenCall::kExclusive : 0U,
          .kind = kind,
          .name = name};
}

// `real` takes the flags.
int OpenByName(int kind, const char* name, int flags, auto real) {
  if (name == nullptr) return real(flags);
  SeenCall seen = CallOnName(kind, name, flags);
  seen.flags |= SeenCall::kGivesDescriptor | SeenCall::kCanReopen;
  const Offer offer =
      (flags & O_CREAT) != 0 ? OfferCall(seen, [&] { return real(flags | O_EXCL); }) : Offer();
  if (offer.result >= 0) return offer.result;
  return offer.is_ready_to_open ? real(flags & ~O_EXCL) : Attached(seen, real(flags));
}

int GetSysv(int kind, key_t key, int flags, auto real) {
  const bool is_exclusive = key == IPC_PRIVATE || (flags & IPC_EXCL) != 0;
  const SeenCall seen{.action = SeenCall::kCreate,
                      .flags = is_exclusive ? SeenCall::kExclusive : 0U,
                      .kind = kind,
                      .key = key};
  const bool creates = key == IPC_PRIVATE || (flags & IPC_CREAT) != 0;
  const int id = creates ? OfferCall(seen, [&] { return real(flags | IPC_EXCL); }).result : -1;
  return id >= 0 ? id : Attached(seen, real(flags));
}

// Python unlinks these at once, or else its tracker has them, and no rule but the user's wants
// them.
bool IsPythonsOwn(const char* name) {
  return !Here().sees_all() && std::string_view(name).starts_with("/mp-");
}

}  // namespace

INTERPOSE(int, shm_open, (const char* name, int flags, mode_t mode)) {
  return OpenByName(SHMWARDEN_SHM, name, flags,
                    [=](int how) { return REAL(shm_open)(name, how, mode); });
}

INTERPOSE(int, mq_open, (const char* name, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  void* attributes = (flags & O_CREAT) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return OpenByName(SHMWARDEN_MQ, name, flags,
                    [=](int how) { return REAL(mq_open)(name, how, mode, attributes); });
}

INTERPOSE(sem_t*, sem_open, (const char* name, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  const unsigned value = (flags & O_CREAT) != 0 ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  if (name == nullptr || IsPythonsOwn(name)) return REAL(sem_open)(name, flags, mode, value);

  sem_t* semaphore = SEM_FAILED;
  const auto open = [&](int how) {
    return (semaphore = REAL(sem_open)(name, how, mode, value)) != SEM_FAILED ? 0 : -1;
  };
  SeenCall seen = CallOnName(SHMWARDEN_SEM, name, flags);
  seen.mode = mode;
  seen.value = value;
  const Offer offer =
      (flags & O_CREAT) != 0 ? OfferCall(seen, [&] { return open(flags | O_EXCL); }) : Offer();
  if (offer.result >= 0 || (offer.is_ready_to_open && open(0) == 0)) return semaphore;
  // Its mode shuts out even its creator, who must therefore be the one to make it.
  if (offer.is_ready_to_open && errno != ENOENT) {
    Next<decltype(&sem_unlink), "sem_unlink">()(name);
    seen.action = SeenCall::kCreated;
    if (open(flags | O_EXCL) == 0) Tell(seen);
    if (semaphore != SEM_FAILED) return semaphore;
  }
  Attached(seen, open(flags));
  return semaphore;
}

INTERPOSE(int, shmget, (key_t key, size_t size, int flags)) {
  return GetSysv(SHMWARDEN_SYSV_SHM, key, flags,
                 [=](int how) { return REAL(shmget)(key, size, how); });
}
INTERPOSE(int, semget, (key_t key, int count, int flags)) {
  return GetSysv(SHMWARDEN_SYSV_SEM, key, flags,
                 [=](int how) { return REAL(semget)(key, count, how); });
}
INTERPOSE(int, msgget, (key_t key, int flags)) {
  return GetSysv(SHMWARDEN_SYSV_MSG, key, flags, [=](int how) { return REAL(msgget)(key, how); });
}
