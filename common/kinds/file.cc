// The kind file: a regular file at any path, such as a lock file.
#include "common/kinds/file_system_kind.h"
#include "common/sys/file_lock.h"

namespace shmwarden {
namespace {

class FileKind final : public FileSystemKind {
 public:
  constexpr FileKind()
      : FileSystemKind(Kind::kFile, {.word = "file", .named_by_path = true, .heeds_locks = true}) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePath(name);
  }

  // A file at the top of /dev/shm is a segment or a semaphore.
  ObjectKey KeyOf(std::string_view name) const override {
    const size_t slash = name.rfind('/');
    if (name.substr(0, slash) == kShmDirectory) return ShmOps().KeyOf(name.substr(slash));
    return {kind, name};
  }

  Use ProbeLocks(const std::string& name, Duration grace) const override {
    return ProbeFileLocks(AT_FDCWD, name, grace);
  }

 private:
  std::string Path(std::string_view name) const override { return std::string(name); }

  // Whoever breaks a stale lock file takes this lock too, so neither of us can unlink a successor.
  Removal RemoveEntry(int parent, const std::string& leaf, const Target& target) const override {
    if (!target.heeds_locks) return RemoveRegularFile(parent, leaf, target.identity);
    // To open whatever else has the name now, a device for one, could have effects.
    const auto facts = StatAt(parent, leaf.c_str());
    if (!facts) return Removal::Failed("stat");
    if (!S_ISREG(facts->stx_mode)) return {};
    Fd held = OpenAt(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (!held || LockFile(held.get(), LockMode::kExclusive) != LockOutcome::kBusy) {
      return RemoveRegularFile(parent, leaf, target.identity, std::move(held));
    }
    if (IdentifyAt(held.get(), "", target.identity.scheme).RulesOut(target.identity)) return {};
    return {.outcome = Removal::kNotYet, .why = "it is locked"};
  }
};

constexpr FileKind kFileKind;

}  // namespace

const KindOps& FileOps() { return kFileKind; }

}  // namespace shmwarden
