// The kinds sysv-shm and sysv-sem. They are removed by id, which a successor does not share.
#include <sys/shm.h>
#include <unistd.h>

#include "libclient/posix/sysv.h"
#include "tracker/os/remover.h"

namespace shmwarden {

Removal RemoveSysv(const Target& target) {
  const auto facts = StatSysv(target.kind, target.name);
  if (!facts) return FailedRemoval("IPC_STAT");
  if (facts->identity != target.identity) return {};
  if (facts->uid != geteuid()) return NotOurs(facts->uid);

  // The pages are freed by the last detach, which another thread can do.
  void* address = target.kind == Kind::kSysvShm ? shmat(facts->id, nullptr, SHM_RDONLY) : nullptr;
  const bool attached = address != nullptr && reinterpret_cast<intptr_t>(address) != -1;
  Removal removal{Removal::kRemoved, facts->bytes};
  if (!RemoveSysvId(target.kind, facts->id)) {
    removal = errno == EINVAL || errno == EIDRM ? Removal{} : FailedRemoval("IPC_RMID");
  }
  if (attached && removal.outcome == Removal::kRemoved) {
    removal.rest = [address] { shmdt(address); };
  } else if (attached) {
    shmdt(address);
  }
  return removal;
}

}  // namespace shmwarden
