// POSIX and System V segments and semaphores.
#include <fcntl.h>
#include <semaphore.h>
#include <sys/ipc.h>
#include <sys/stat.h>

#include <cstdarg>

#include "libclient/preload/interpose.h"

using namespace shmwarden;

namespace {

int GetSysv(int kind, key_t key, uint64_t size, int flags, auto real) {
  if (!IsReporting()) return real();
  const int id = Quietly([&] { return shmwarden_hook_sysv_get(kind, key, size, flags, Claim()); });
  return id >= 0 ? id : real();
}

int ControlSysv(int kind, int id, int command, auto real) {
  if (command != IPC_RMID || !IsReporting()) return real();
  return shmwarden_hook_sysv_remove(
      kind, id, [](void* call) { return (*static_cast<decltype(real)*>(call))(); }, &real);
}

int Unlink(int kind, const char* name, int (*real)(const char*)) {
  const int result = real(name);
  if (result == 0 && IsReporting()) Report(Event::kRemoved, kind, name);
  return result;
}

}  // namespace

INTERPOSE(int, shm_open, (const char* name, int flags, mode_t mode)) {
  if ((flags & O_CREAT) != 0 && IsReporting()) {
    const int fd = Quietly([&] {
      return shmwarden_hook_open(SHMWARDEN_SHM, name, flags | O_EXCL | O_NOFOLLOW, mode, Claim());
    });
    if (fd >= 0) return fd;
  }
  const int fd = REAL(shm_open)(name, flags, mode);
  const bool created = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  if (fd >= 0 && IsReporting())
    Report(created ? Event::kCreated : Event::kAttached, SHMWARDEN_SHM, name);
  return fd;
}

INTERPOSE(int, shm_unlink, (const char* name)) {
  return Unlink(SHMWARDEN_SHM, name, REAL(shm_unlink));
}
INTERPOSE(int, sem_unlink, (const char* name)) {
  return Unlink(SHMWARDEN_SEM, name, REAL(sem_unlink));
}

INTERPOSE(sem_t*, sem_open, (const char* name, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  const unsigned value = (flags & O_CREAT) != 0 ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  if (!IsReporting()) return REAL(sem_open)(name, flags, mode, value);

  if ((flags & O_CREAT) != 0 &&
      Quietly([&] { return shmwarden_hook_semaphore(name, mode, value, Claim()); }) == 0) {
    if (sem_t* semaphore = REAL(sem_open)(name, 0); semaphore != SEM_FAILED) return semaphore;
    // Its mode shuts out even its creator, who must therefore be the one to make it.
    if (errno != ENOENT) REAL(sem_unlink)(name);
    flags |= O_EXCL;
  }
  sem_t* semaphore = REAL(sem_open)(name, flags, mode, value);
  const bool created = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  if (semaphore != SEM_FAILED)
    Report(created ? Event::kCreated : Event::kAttached, SHMWARDEN_SEM, name);
  return semaphore;
}

INTERPOSE(int, shmget, (key_t key, size_t size, int flags)) {
  return GetSysv(SHMWARDEN_SYSV_SHM, key, size, flags,
                 [&] { return REAL(shmget)(key, size, flags); });
}

INTERPOSE(int, semget, (key_t key, int count, int flags)) {
  const auto real = [&] { return REAL(semget)(key, count, flags); };
  return count < 0 ? real()
                   : GetSysv(SHMWARDEN_SYSV_SEM, key, static_cast<uint64_t>(count), flags, real);
}

INTERPOSE(int, shmctl, (int id, int command, void* facts)) {
  return ControlSysv(SHMWARDEN_SYSV_SHM, id, command,
                     [&] { return REAL(shmctl)(id, command, facts); });
}

INTERPOSE(int, semctl, (int id, int number, int command, ...)) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);  // The union fits a register, and is passed on as it is.
  va_end(rest);
  return ControlSysv(SHMWARDEN_SYSV_SEM, id, command,
                     [&] { return REAL(semctl)(id, number, command, argument); });
}
