// The kind sysv-msg: a System V message queue.
#include <sys/msg.h>

#include "common/kinds/sysv_kind.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

class SysvMsgKind final : public SysvKind {
 public:
  constexpr SysvMsgKind() : SysvKind(Kind::kSysvMsg, "sysv-msg", /*has_fixed_size=*/false) {}

  // A queue is not opened. All that shows of a user is that it was the last to send or to receive.
  Use ProbeUse(const std::string& name) const override {
    const std::optional<Facts> facts = Stat(name);
    msqid_ds queue{};
    if (!facts || msgctl(facts->id, IPC_STAT, &queue) != 0) return Use::kCannotTell;
    for (const pid_t last : {queue.msg_lspid, queue.msg_lrpid}) {
      if (last > 0 && FindLiveProcess(last)) return Use::kInUse;
    }
    return Use::kNoneVisible;
  }

 private:
  int Get(int32_t key, uint64_t /*size*/, int flags) const override { return msgget(key, flags); }
  bool RemoveId(int id) const override { return msgctl(id, IPC_RMID, nullptr) == 0; }

  std::optional<Facts> StatId(int id) const override {
    msqid_ds queue{};
    if (msgctl(id, IPC_STAT, &queue) != 0) return std::nullopt;
    return Facts{.id = id,
                 .key = queue.msg_perm.__key,
                 .uid = UserOf(queue.msg_perm),
                 .bytes = queue.__msg_cbytes,
                 .changed = SystemTime(std::chrono::seconds(queue.msg_ctime)),
                 .used = queue.msg_stime != 0};
  }
};

constexpr SysvMsgKind kSysvMsgKind;

}  // namespace

const KindOps& SysvMsgOps() { return kSysvMsgKind; }

}  // namespace shmwarden
