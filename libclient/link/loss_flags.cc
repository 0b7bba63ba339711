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
  if (FileSizeLimit() > 0) (void)!ftruncate(file.get(), 1);
  constexpr std::array<timespec, 2> kZero{};
  if (futimens(file.get(), kZero.data()) == 0 && journals.Rename(draft, leaf)) return file;
  journals.RemoveFile(draft);
  return {};
}

// The kernel punches no hole through a mapping that is locked in memory or cannot be written.
bool Raise(const Mapping& flag) {
  if (!flag) return false;
  munlock(flag.data(), flag.size());
  mprotect(flag.data(), flag.size(), PROT_READ | PROT_WRITE);
  return madvise(flag.data(), flag.size(), MADV_REMOVE) == 0;
}

}  // namespace

void LossFlags::MakeSureOfOne(const StatePlace& place, const ProcessKey& self) {
  const Result<OwnedDir> journals = place.OpenChild(state_file::kJournals);
  if (!journals.ok()) return;
  const std::string leaf = LossFlagNameOf(self);
  Flag& flag = flags_[OwnShm()];
  const bool exists = journals->Has(leaf);
  if (exists && flag.mapping) return;
  // One from before an exec may have been raised, and must stay so.
  const Fd file = exists ? journals->OpenFile(leaf, O_RDWR) : MakeLowered(*journals, leaf);
  flag = {Mapping(file.get(), 1, PROT_NONE), lseek(file.get(), 0, SEEK_END) > 0};
}

bool LossFlags::Exists(const StatePlace& place, const ProcessKey& self) {
  const Result<OwnedDir> journals = place.OpenChild(state_file::kJournals);
  return journals.ok() && journals->Has(LossFlagNameOf(self));
}

bool LossFlags::HasOneHere() const {
  const auto found = flags_.find(OwnShm());
  return found != flags_.end() && found->second.mapping;
}

bool LossFlags::AreAllElsewhere() const { return !flags_.empty() && !flags_.contains(OwnShm()); }

void LossFlags::DropTheOneHere() {
  if (!flags_.empty()) flags_.erase(OwnShm());
}

bool LossFlags::RaiseThoseElsewhere() {
  if (flags_.empty()) return true;
  const Inode here = OwnShm();
  const auto fails = [&](const auto& one) {
    return one.first != here && !(Raise(one.second.mapping) && one.second.is_sized);
  };
  return std::erase_if(flags_, fails) == 0;
}

void LossFlags::RaiseAll() const {
  for (const auto& [shm, flag] : flags_) Raise(flag.mapping);
}

}  // namespace shmwarden
