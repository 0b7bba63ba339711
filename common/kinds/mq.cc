// The kind mq: a POSIX message queue. It is a file in a file system of the IPC namespace, which
// need not be mounted anywhere, so it is examined through a descriptor.
#include <mqueue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/process_scan.h"

namespace shmwarden {
namespace {

// The C library's own functions are in librt before glibc 2.34. The kernel wants no slash.
Fd OpenQueue(const std::string& name, int flags, unsigned mode = 0) {
  return Fd(
      static_cast<int>(syscall(SYS_mq_open, name.c_str() + 1, flags | O_CLOEXEC, mode, nullptr)));
}

Fd OpenQueueToExamine(const std::string& name) {
  Fd queue = OpenQueue(name, O_RDONLY);
  return queue || errno != EACCES ? std::move(queue) : OpenQueue(name, O_WRONLY);
}

// The kernel counts its inodes' numbers up, so a successor has another.
Identity IdentityOfQueue(const Fd& queue) {
  return IdentifyAt(queue.get(), "", Identity::Scheme::kInode).identity;
}

class MqKind final : public KindOps {
 public:
  constexpr MqKind() : KindOps(Kind::kMq, {.word = "mq"}) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePosixName(name, 0);
  }

  std::optional<std::string> PathOf(std::string_view /*name*/) const override {
    return std::nullopt;
  }

  Lookup Identify(const std::string& name, Identity::Scheme /*scheme*/ = {}) const override {
    const Fd queue = OpenQueueToExamine(name);
    if (queue) return IdentifyAt(queue.get(), "", Identity::Scheme::kInode);
    return {errno == ENOENT ? Lookup::kGone : Lookup::kCannotTell, {}};
  }

  Result<ObjectFacts> Inspect(const std::string& name,
                              Identity::Scheme /*scheme*/ = {}) const override {
    const Fd queue = OpenQueueToExamine(name);
    const auto facts = queue ? StatAt(queue.get(), "") : std::nullopt;
    if (!facts) return CannotSee(name);
    return ObjectFacts{.identity = IdentityOfQueue(queue),
                       .uid = facts->stx_uid,
                       .changed = ToSystemTime(facts->stx_mtime)};
  }

  // The kernel grants no lease on a queue.
  Use ProbeUse(const std::string& name) const override {
    const Fd queue = OpenQueueToExamine(name);
    if (!queue) return errno == ENOENT ? Use::kUnused : Use::kCannotTell;
    return FindUsers(queue).empty() ? Use::kNoneVisible : Use::kInUse;
  }

  // With no birth time, its last change has to do, which only a message or a chmod moves. It is
  // in whole seconds, rounded down.
  std::optional<FoundObject> FindCreated(const UnconfirmedCreate& create) const override {
    const Result<ObjectFacts> facts = Inspect(create.name);
    mq_attr contents{};
    const bool is_it =
        facts.ok() && facts->uid == geteuid() && create.FitsBirth(facts->changed + 1s) &&
        syscall(SYS_mq_getsetattr, OpenQueueToExamine(create.name).get(), nullptr, &contents) ==
            0 &&
        contents.mq_curmsgs == 0 && ProbeUse(create.name) == Use::kNoneVisible;
    return is_it ? std::optional(FoundObject{create.name, *facts}) : std::nullopt;
  }

  Status Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const override {
    return guard.MakeInPlace([&] {
      opened.fd = OpenQueue(opened.object.name, O_RDWR | O_CREAT | O_EXCL, options.mode);
      if (!opened.fd) return false;
      opened.identity = IdentityOfQueue(opened.fd);
      (void)options.UndoUmask(opened.fd.get());  // Its own user always may.
      return true;
    });
  }

  Status Attach(OpenObject& opened, const OpenOptions& /*options*/) const override {
    opened.fd = OpenQueue(opened.object.name, opened.is_read_only ? O_RDONLY : O_RDWR);
    if (!opened.fd) return opened.Cannot("open");
    opened.identity = IdentityOfQueue(opened.fd);
    return {};
  }

  Status Map(OpenObject& /*opened*/) const override { return {}; }

  Unlinked Unlink(const std::string& name, const Identity& identity) const override {
    const Lookup lookup = Identify(name);
    if (lookup.presence == Lookup::kCannotTell) return Unlinked::kFailed;
    if (!lookup.Shows(identity)) return Unlinked::kNotThere;
    if (syscall(SYS_mq_unlink, name.c_str() + 1) == 0) return Unlinked::kDone;
    return errno == ENOENT ? Unlinked::kNotThere : Unlinked::kFailed;
  }

  Removal Remove(const Target& target, ParentCache& /*parents*/) const override {
    const Result<ObjectFacts> facts = Inspect(target.name);
    if (facts.ok() && facts->identity == target.identity && facts->uid != geteuid())
      return Removal::NotOurs(facts->uid);
    const Unlinked unlinked = Unlink(target.name, target.identity);
    if (unlinked == Unlinked::kFailed) return Removal::Failed("mq_unlink");
    return {unlinked == Unlinked::kDone ? Removal::kRemoved : Removal::kNotThere};
  }
};

constexpr MqKind kMqKind;

}  // namespace

const KindOps& MqOps() { return kMqKind; }

}  // namespace shmwarden
