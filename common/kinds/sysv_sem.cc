// The kind sysv-sem: a System V set of semaphores.
#include <sys/sem.h>

#include <algorithm>
#include <climits>

#include "common/kinds/sysv_kind.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

class SysvSemKind final : public SysvKind {
 public:
  constexpr SysvSemKind() : SysvKind(Kind::kSysvSem, "sysv-sem") {}

  // A set is not opened. All that shows of a user is that it waits, or was the last to operate.
  Use ProbeUse(const std::string& name) const override {
    const std::optional<Facts> facts = Stat(name);
    if (!facts) return Use::kCannotTell;
    for (int number = 0; static_cast<uint64_t>(number) < facts->size; ++number) {
      const int last = semctl(facts->id, number, GETPID);
      if (semctl(facts->id, number, GETNCNT) > 0 || semctl(facts->id, number, GETZCNT) > 0 ||
          (last > 0 && FindLiveProcess(last))) {
        return Use::kInUse;
      }
    }
    return Use::kUnused;
  }

 private:
  int Get(int32_t key, uint64_t size, int flags) const override {
    return semget(key, static_cast<int>(std::min<uint64_t>(size, INT_MAX)), flags);
  }
  bool RemoveId(int id) const override { return semctl(id, 0, IPC_RMID) == 0; }

  std::optional<Facts> StatId(int id) const override {
    semid_ds set{};
    if (semctl(id, 0, IPC_STAT, &set) != 0) return std::nullopt;
    return Facts{.id = id,
                 .key = set.sem_perm.__key,
                 .uid = UserOf(set.sem_perm),
                 .size = set.sem_nsems,
                 .changed = SystemTime(std::chrono::seconds(set.sem_ctime)),
                 .used = set.sem_otime != 0};
  }
};

constexpr SysvSemKind kSysvSemKind;

}  // namespace

const KindOps& SysvSemOps() { return kSysvSemKind; }

}  // namespace shmwarden
