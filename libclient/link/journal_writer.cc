#include "libclient/link/journal_writer.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_lock.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

// From the clock, so that two copies of this library in one process do not collide.
uint32_t NextSequence() { return static_cast<uint32_t>(SteadyNow().time_since_epoch() / 1us); }

Result<Mapping> MakeLockedFile(const OwnedDir& journals, const std::string& leaf, size_t bytes) {
  const Fd file = journals.OpenFile(leaf, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return SystemError("cannot make a journal");
  fchmod(file.get(), 0600);  // Whatever the umask.
  LockFile(file.get(), LockMode::kShared);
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

Result<JournalWriter> JournalWriter::Draft(const OwnedDir& journals, const ProcessKey& self,
                                           size_t bytes, const op::Join& join, uint64_t view) {
  const std::string leaf = ToText(journal::FileName{self, join.image, NextSequence()});
  const std::string draft = DraftNameOf(leaf);
  Result<Mapping> mapping = MakeLockedFile(journals, draft, bytes);
  if (!mapping.ok()) journals.RemoveFile(draft);
  SHMWARDEN_TRY(mapping);

  JournalWriter writer(leaf, std::move(*mapping));
  journal::Header& header = writer.header();
  header.magic = journal::kMagic;
  header.version = journal::VersionFor(bytes);
  header.capacity = static_cast<uint32_t>(writer.capacity());
  header.view = view;
  // The descriptor is closed by now. Not every kernel keeps the lock for a mapping.
  if (journals.ProbeLock(draft) == LockState::kHeld) writer.Mark(journal::kLockShowsLife);
  writer.Append(join, SteadyNow());
  return writer;
}

Status JournalWriter::Publish(const OwnedDir& journals) const {
  return journals.Rename(DraftNameOf(leaf_), leaf_) ? Status()
                                                    : SystemError("cannot name a journal");
}

Result<JournalWriter> JournalWriter::Create(const StatePlace& place, const ProcessKey& self,
                                            size_t bytes, const op::Join& join) {
  const Result<StateDir> dir = place.Enter();
  SHMWARDEN_TRY(dir);
  const OwnView view = OwnView::Now();
  Result<JournalWriter> writer = Draft(dir->journals, self, bytes, join, view.id);
  SHMWARDEN_TRY(writer);
  writer->view_ = view;
  SHMWARDEN_TRY(writer->Publish(dir->journals));
  return writer;
}

// The kernel reads its argument before it looks at the operation, and reports a fault as an error.
// No other system call that can do so costs as little.
bool JournalWriter::IsCut() const {
  constexpr int kNoSuchOperation = -1;
  const int before = errno;
  syscall(SYS_rt_sigprocmask, kNoSuchOperation, mapping_.data() + bytes() - sizeof(uint64_t),
          nullptr, sizeof(uint64_t));
  return std::exchange(errno, before) == EFAULT;
}

JournalWriter::Whereabouts JournalWriter::Locate(const StatePlace& place) const {
  const Result<OwnedDir> journals = place.OpenChild(state_file::kJournals);
  if (journals.ok() && journals->Has(leaf_)) return Whereabouts::kInPlace;
  // To be out of descriptors for now is no sign of a deletion either.
  const bool cannot_look = !place.IsOurUsers() || journals.Is(EMFILE) || journals.Is(ENFILE);
  if (cannot_look) return Whereabouts::kOutOfReach;
  if (!IsOfAnotherView()) return Whereabouts::kDeleted;
  // The path may lead elsewhere now, so only the kernel's name for the mapping can tell.
  const auto start = reinterpret_cast<uintptr_t>(mapping_.data());
  const auto file =
      ReadLink(Concat("/proc/self/map_files/", Hex(start), '-', Hex(start + bytes())));
  return file && file->ends_with(" (deleted)") ? Whereabouts::kDeleted : Whereabouts::kOutOfReach;
}

bool JournalWriter::Append(const Change& change, SteadyTime time) {
  journal::Buffer buffer;
  const size_t length = journal::Encode(change, time, head_, buffer);
  if (head_ + length - header().tail.load(std::memory_order_acquire) > capacity()) return false;
  const journal::Ring ring{{mapping_.data() + journal::HeaderBytesFor(bytes()), capacity()},
                           capacity()};
  ring.Write(head_, {buffer.data(), length});
  if (const auto* join = std::get_if<op::Join>(&change)) header().job = join->job;
  Advance(length);
  return true;
}

char* JournalWriter::FindRoom(size_t bytes) const {
  const size_t offset = head_ % capacity();
  const size_t most = reported_tail_ == seen_tail_ ? capacity() : capacity() / 2;
  if (offset + bytes > capacity() || head_ + bytes - seen_tail_ > most) return nullptr;
  return mapping_.data() + (mapping_.size() - capacity()) + offset;
}

void JournalWriter::Advance(size_t bytes) {
  head_ += bytes;
  // In full order with a later look at the flags: either the tracker sees this, or we see its flag.
  header().head = head_;
  seen_tail_ = header().tail.load(std::memory_order_acquire);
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

bool JournalWriter::SetIntent(const op::Intend& intent) {
  journal::Buffer buffer;
  const size_t length = journal::EncodeIntent(intent, buffer);
  if (length > journal::IntentBytesFor(bytes())) return false;
  std::copy_n(buffer.data(), length, header().intent.data());
  header().intent_bytes.store(static_cast<uint32_t>(length), std::memory_order_release);
  return true;
}

void JournalWriter::SetIntent(const journal::Brief& brief, SystemTime not_before) {
  SHMWARDEN_CHECK(brief.name.size() < journal::IntentBytesFor(bytes()) / 2);
  const size_t length = journal::EncodeIntent(brief, not_before, header().intent.data());
  header().intent_bytes.store(static_cast<uint32_t>(length), std::memory_order_release);
}

}  // namespace shmwarden
