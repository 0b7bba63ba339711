#include "libclient/link/journal_writer.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

Result<Mapping> MakeLockedFile(const OwnedDir& journals, const std::string& leaf, size_t bytes) {
  const Fd file = journals.OpenFile(leaf, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return SystemError("cannot make a journal");
  fchmod(file.get(), 0600);  // Whatever the umask.
  LockFile(file.get(), LockMode::kExclusive);
  // A write to a page that is not reserved would be a SIGBUS on a full disk.
  if (const int failure = Allocate(file.get(), bytes)) {
    return SystemError("cannot reserve a journal", failure);
  }
  Mapping mapping(file.get(), bytes, PROT_READ | PROT_WRITE);
  if (!mapping || madvise(mapping.data(), bytes, MADV_DONTFORK) != 0) {
    return SystemError("cannot map a journal");
  }
  return mapping;
}

}  // namespace

Result<JournalWriter> JournalWriter::Create(const StatePlace& place, const ProcessKey& self,
                                            size_t bytes, const op::Join& join) {
  const Result<StateDir> dir = place.Enter();
  SHMWARDEN_TRY(dir);
  // From the clock, so that two copies of this library in one process do not collide.
  const SteadyTime now = SteadyNow();
  const std::string leaf = ToText(
      journal::FileName{self, join.image, static_cast<uint32_t>(now.time_since_epoch() / 1us)});
  const std::string draft = DraftNameOf(leaf);
  Result<Mapping> mapping = MakeLockedFile(dir->journals, draft, bytes);
  if (!mapping.ok()) dir->journals.RemoveFile(draft);
  SHMWARDEN_TRY(mapping);

  JournalWriter writer(leaf, std::move(*mapping));
  journal::Header& header = writer.header();
  header.magic = journal::kMagic;
  header.version = journal::kFormatVersion;
  header.capacity = static_cast<uint32_t>(writer.capacity());
  // The descriptor is closed by now. Not every kernel keeps the lock for a mapping.
  if (dir->journals.ProbeLock(draft) == LockState::kHeld) writer.Mark(journal::kLockShowsLife);
  writer.Append(join, now);
  if (!dir->journals.Rename(draft, leaf)) return SystemError("cannot name a journal");
  return writer;
}

bool JournalWriter::IsIn(const StatePlace& place) const {
  Result<OwnedDir> directory = place.OpenScope();
  if (directory.ok()) directory = directory->OpenChild(state_file::kJournals);
  return directory.ok() && directory->Has(leaf_);
}

bool JournalWriter::Append(const Change& change, SteadyTime time) {
  journal::Buffer buffer;
  const size_t length = journal::Encode(change, time, head_, buffer);
  if (head_ + length - header().tail.load(std::memory_order_acquire) > capacity()) return false;
  const journal::Ring ring{{mapping_.data() + journal::kHeaderBytes, capacity()}, capacity()};
  ring.Write(head_, {buffer.data(), length});
  if (const auto* join = std::get_if<op::Join>(&change)) header().job = join->job;
  head_ += length;
  header().head.store(head_, std::memory_order_release);
  return true;
}

bool JournalWriter::TakeHalfFull() {
  const uint64_t tail = header().tail.load(std::memory_order_relaxed);
  return head_ - tail > capacity() / 2 && std::exchange(reported_tail_, tail) != tail;
}

bool JournalWriter::TakeReaderGone() {
  if ((header().flags.load(std::memory_order_relaxed) & journal::kReaderGone) == 0) return false;
  header().flags &= ~journal::kReaderGone;
  return true;
}

void JournalWriter::SetIntent(const op::Intend& intent) {
  const size_t length = journal::EncodeIntent(intent, header().intent);
  header().intent_bytes.store(static_cast<uint32_t>(length), std::memory_order_release);
}

}  // namespace shmwarden
