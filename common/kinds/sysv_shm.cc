// The kind sysv-shm: a System V segment.
#include <sys/shm.h>

#include "common/kinds/sysv_kind.h"

namespace shmwarden {
namespace {

void* AttachSegment(int id, int flags) {
  void* address = shmat(id, nullptr, flags);
  return reinterpret_cast<intptr_t>(address) == -1 ? nullptr : address;
}

class SysvShmKind final : public SysvKind {
 public:
  constexpr SysvShmKind() : SysvKind(Kind::kSysvShm, "sysv-shm") {}

  Use ProbeUse(const std::string& name) const override {
    const std::optional<Facts> facts = Stat(name);
    if (!facts) return Use::kCannotTell;
    return facts->used ? Use::kInUse : Use::kUnused;
  }

  Status Map(OpenObject& opened) const override {
    SHMWARDEN_TRY(SysvKind::Map(opened));
    opened.data = AttachSegment(opened.id, opened.is_read_only ? SHM_RDONLY : 0);
    return opened.data != nullptr ? Status() : opened.Cannot("map");
  }

  void Unmap(OpenObject& opened) const noexcept override {
    if (opened.data != nullptr) shmdt(opened.data);
  }

 private:
  int Get(int32_t key, uint64_t size, int flags) const override { return shmget(key, size, flags); }
  bool RemoveId(int id) const override { return shmctl(id, IPC_RMID, nullptr) == 0; }

  std::optional<Facts> StatId(int id) const override {
    shmid_ds segment{};
    if (shmctl(id, IPC_STAT, &segment) != 0) return std::nullopt;
    if ((segment.shm_perm.mode & SHM_DEST) != 0) {
      errno = ENOENT;  // It has been removed, and lingers only until its last detach.
      return std::nullopt;
    }
    return Facts{.id = id,
                 .key = segment.shm_perm.__key,
                 .uid = segment.shm_perm.uid,
                 .size = segment.shm_segsz,
                 .bytes = segment.shm_segsz,
                 .changed = SystemTime(std::chrono::seconds(segment.shm_ctime)),
                 .creator_pid = segment.shm_cpid,
                 .used = segment.shm_nattch > 0};
  }

  std::vector<int> AllIds() const override {
    std::vector<int> ids;
    shmid_ds scratch{};
    for (int index = shmctl(0, SHM_INFO, &scratch); index >= 0; --index) {
      if (const int id = shmctl(index, SHM_STAT, &scratch); id >= 0) ids.push_back(id);
    }
    return ids;
  }

  // The pages are freed by the last detach, which another thread can do.
  std::function<void()> HoldMemory(int id) const override {
    void* address = AttachSegment(id, SHM_RDONLY);
    if (address == nullptr) return {};
    return [address] { shmdt(address); };
  }
};

constexpr SysvShmKind kSysvShmKind;

}  // namespace

const KindOps& SysvShmOps() { return kSysvShmKind; }

}  // namespace shmwarden
