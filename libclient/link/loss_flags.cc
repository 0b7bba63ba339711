#include "libclient/link/loss_flags.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/base/places.h"
#include "common/base/text.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

Inode OwnShm() {
  const auto facts = StatAt(AT_FDCWD, Concat(kShmDirectory, "/.").c_str());
  return facts ? InodeOf(*facts) : Inode();
}

// It gets its name last, since until its time is zero it looks raised.
Fd MakeLowered(const OwnedDir& journals, const std::string& leaf) {
  const std::string draft = DraftNameOf(leaf);
  Fd file = journals.OpenFile(draft, O_RDWR | O_CREAT);
  if (!file) return file;
  fchmod(file.get(), 0600);  // Whatever the umask.
  // Some file systems ignore a hole past the end. This byte takes no room.
  const bool is_sized = FileSizeLimit() == 0 || ftruncate(file.get(), 1) == 0;
  constexpr std::array<timespec, 2> kZero{};
  if (is_sized && futimens(file.get(), kZero.data()) == 0 && journals.Rename(draft, leaf))
    return file;
  journals.RemoveFile(draft);
  return {};
}

// The kernel punches no hole through a mapping that is locked in memory or cannot be written.
void Raise(const Mapping& flag) {
  munlock(flag.data(), flag.size());
  mprotect(flag.data(), flag.size(), PROT_READ | PROT_WRITE);
  madvise(flag.data(), flag.size(), MADV_REMOVE);
}

}  // namespace

void LossFlags::MakeSureOfOne(const StatePlace& place, const ProcessKey& self) {
  const Result<OwnedDir> journals = place.OpenChild(state_file::kJournals);
  if (!journals.ok()) return;
  const std::string leaf = LossFlagNameOf(self);
  const Inode shm = OwnShm();
  const bool exists = journals->Has(leaf);
  if (exists && flags_.contains(shm)) return;
  // One from before an exec may have been raised, and must stay so.
  const Fd file = exists ? journals->OpenFile(leaf, O_RDWR) : MakeLowered(*journals, leaf);
  if (Mapping flag(file.get(), 1, PROT_NONE); flag) flags_[shm] = std::move(flag);
}

void LossFlags::DropTheOneHere() {
  if (!flags_.empty()) flags_.erase(OwnShm());
}

void LossFlags::RaiseThoseElsewhere() const {
  if (flags_.empty()) return;
  const Inode here = OwnShm();
  for (const auto& [shm, flag] : flags_) {
    if (shm != here) Raise(flag);
  }
}

void LossFlags::RaiseAll() const {
  for (const auto& [shm, flag] : flags_) Raise(flag);
}

}  // namespace shmwarden
