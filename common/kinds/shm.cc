// The kind shm: a POSIX segment, which glibc keeps as the file /dev/shm/NAME.
#include <sys/mman.h>

#include "common/base/text.h"
#include "common/kinds/file_system_kind.h"

namespace shmwarden {
namespace {

class ShmKind final : public FileSystemKind {
 public:
  constexpr ShmKind() : FileSystemKind(Kind::kShm, {.word = "shm", .has_fixed_size = true}) {}

  Result<std::string> Normalize(std::string_view name) const override {
    return NormalizePosixName(name, 0);
  }

  // shm_open("/sem.a") opens the same file as sem_open("/a").
  ObjectKey KeyOf(std::string_view name) const override {
    const size_t start = 1 + kSemPrefix.size();
    const bool is_semaphore = name.size() > start && name.substr(1).starts_with(kSemPrefix);
    return is_semaphore ? ObjectKey{Kind::kSem, name.substr(start)} : ObjectKey{kind, name};
  }

  Status Map(OpenObject& opened) const override {
    SHMWARDEN_TRY(FileSystemKind::Map(opened));
    if (opened.size == 0) return {};
    const int protection = opened.is_read_only ? PROT_READ : PROT_READ | PROT_WRITE;
    void* data = mmap(nullptr, opened.size, protection, MAP_SHARED, opened.fd.get(), 0);
    if (data == MAP_FAILED) return opened.Cannot("map");
    opened.data = data;
    return {};
  }

  void Unmap(OpenObject& opened) const noexcept override {
    if (opened.data != nullptr) munmap(opened.data, opened.size);
  }

 private:
  std::string Path(std::string_view name) const override { return Concat(kShmDirectory, name); }
};

constexpr ShmKind kShmKind;

}  // namespace

const KindOps& ShmOps() { return kShmKind; }

}  // namespace shmwarden
