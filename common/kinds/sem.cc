// The kind sem: a POSIX named semaphore, which glibc keeps as the file /dev/shm/sem.NAME.
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "common/base/text.h"
#include "common/kinds/file_system_kind.h"
#include "common/kinds/whole_file.h"

namespace shmwarden {
namespace {

class SemKind final : public FileSystemKind {
 public:
  constexpr SemKind() : FileSystemKind(Kind::kSem, {.word = "sem", .needs_writing = true}) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePosixName(name, kSemPrefix.size());
  }

  // Without the slash, which the file's name does not have either.
  ObjectKey KeyOf(std::string_view name) const override { return {kind, name.substr(1)}; }

  // Not through sem_open, which leaves a temporary file behind when it is killed.
  Status Create(OpenObject& opened, const OpenOptions& options, CreateGuard& guard) const override {
    sem_t semaphore{};
    const auto value = static_cast<unsigned>(std::min<uint64_t>(options.size, UINT_MAX));
    if (sem_init(&semaphore, 1, value) != 0) return opened.Cannot("create");
    const auto fill = [&](int fd) {
      const bool whole = write(fd, &semaphore, sizeof semaphore) == sizeof semaphore;
      return whole && options.UndoUmask(fd) ? Status() : opened.Cannot("create");
    };
    const auto create = [&] {
      return CreateWhole(opened, Path(opened.object.name), options.mode, fill, guard);
    };
    const Status status = create();
    return status.Is(EEXIST) && guard.ClearName() ? create() : status;
  }

  Status Map(OpenObject& opened) const override {
    SHMWARDEN_TRY(FileSystemKind::Map(opened));
    opened.fd = Fd();
    sem_t* semaphore = sem_open(opened.object.name.c_str(), 0);
    if (semaphore == SEM_FAILED) return opened.Cannot("open");
    opened.semaphore = semaphore;
    return {};
  }

  void Unmap(OpenObject& opened) const noexcept override {
    if (opened.semaphore != nullptr) sem_close(opened.semaphore);
  }

 private:
  std::string Path(std::string_view name) const override {
    return Concat(kShmDirectory, '/', kSemPrefix, name.substr(1));
  }
};

constexpr SemKind kSemKind;

}  // namespace

const KindOps& SemOps() { return kSemKind; }

}  // namespace shmwarden
