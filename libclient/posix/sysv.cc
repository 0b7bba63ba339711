#include "libclient/posix/sysv.h"

#include <sys/sem.h>
#include <sys/shm.h>

#include "schema/names.h"

namespace shmwarden {
namespace {

// An id carries a sequence number, so a successor under the same key has another.
SysvFacts Common(int id, const ipc_perm& permissions, uint64_t size, int32_t creator_pid) {
  const uint64_t id_and_key =
      static_cast<uint64_t>(id) << 32 | static_cast<uint32_t>(permissions.__key);
  return {
      .id = id,
      .key = permissions.__key,
      .identity = {id_and_key, size, static_cast<uint32_t>(creator_pid), Identity::Scheme::kSysv},
      .uid = permissions.uid,
      .creator_pid = creator_pid};
}

std::nullopt_t NoFacts() {
  if (errno == EINVAL || errno == EIDRM) errno = ENOENT;
  return std::nullopt;
}

std::optional<SysvFacts> StatSegment(int id) {
  shmid_ds segment{};
  if (shmctl(id, IPC_STAT, &segment) != 0) return NoFacts();
  if ((segment.shm_perm.mode & SHM_DEST) != 0) {
    errno = ENOENT;  // Removed; it lingers only until its last detach.
    return std::nullopt;
  }
  SysvFacts facts = Common(id, segment.shm_perm, segment.shm_segsz, segment.shm_cpid);
  facts.bytes = segment.shm_segsz;
  facts.changed = SystemTime(segment.shm_ctime * 1s);
  facts.used = segment.shm_nattch > 0;
  return facts;
}

std::optional<SysvFacts> StatSet(int id) {
  semid_ds set{};
  if (semctl(id, 0, IPC_STAT, &set) != 0) return NoFacts();
  SysvFacts facts = Common(id, set.sem_perm, set.sem_nsems, 0);
  facts.changed = SystemTime(set.sem_ctime * 1s);
  facts.used = set.sem_otime != 0;
  return facts;
}

}  // namespace

std::optional<SysvFacts> StatSysvId(Kind kind, int id) {
  return kind == Kind::kSysvShm ? StatSegment(id) : StatSet(id);
}

std::optional<SysvFacts> StatSysv(Kind kind, std::string_view name) {
  if (const auto id = SysvIdOf(name)) return StatSysvId(kind, *id);
  const int32_t key = SysvKeyOf(name).value_or(IPC_PRIVATE);
  if (key == IPC_PRIVATE) {
    errno = ENOENT;
    return std::nullopt;
  }
  const int id = kind == Kind::kSysvShm ? shmget(key, 0, 0) : semget(key, 0, 0);
  return id < 0 ? NoFacts() : StatSysvId(kind, id);
}

bool RemoveSysvId(Kind kind, int id) {
  return (kind == Kind::kSysvShm ? shmctl(id, IPC_RMID, nullptr) : semctl(id, 0, IPC_RMID)) == 0;
}

}  // namespace shmwarden
