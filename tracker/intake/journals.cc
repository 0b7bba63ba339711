#include "tracker/intake/journals.h"

#include <sys/mman.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr uint64_t kLongestFile = uint64_t{16} << 20;

bool IsSound(const journal::Header& header, uint64_t ring_bytes) {
  return header.magic == journal::kMagic && header.capacity >= ring_bytes &&
         header.capacity <= kLongestFile && header.capacity > 0;
}

}  // namespace

void Journals::Add(const std::string& leaf, uint64_t cursor) {
  const auto name = IsJournalName(leaf) ? journal::ParseFileName(leaf) : std::nullopt;
  if (!name || files_.contains(KeyOf(*name))) return;
  const Fd fd = directory_.OpenFile(leaf, O_RDWR | O_NONBLOCK);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts) return;

  File file{.name = *name, .read = cursor};
  Records::NewWriter writer{{name->process, name->image}};
  const uint64_t bytes = std::min<uint64_t>(facts->stx_size, kLongestFile);
  if (bytes > journal::kHeaderBytes) {
    file.mapping = Mapping(fd.get(), bytes, PROT_READ | PROT_WRITE);
    if (!file.mapping) return;
    file.header = reinterpret_cast<journal::Header*>(file.mapping.data());
    const std::span memory(file.mapping.data() + journal::kHeaderBytes,
                           bytes - journal::kHeaderBytes);
    const bool sound = IsSound(*file.header, memory.size());
    if (sound && file.header->version > journal::kFormatVersion) return;
    file.ring = {memory, sound ? file.header->capacity : memory.size()};
    if (sound && file.header->head - file.header->tail <= file.ring.capacity) {
      file.read = std::max(cursor, file.header->tail.load());
    }
    if (sound && file.read > 0) writer.resumed_in = file.header->job;
  }
  files_.emplace(KeyOf(*name), std::move(file));
  new_writers_.push_back(writer);
}

void Journals::AddAll(const Cursors& cursors) {
  for (const std::string& leaf : directory_.List()) Add(leaf, CursorOf(cursors, leaf));
}

bool Journals::HasFile(const std::string& leaf) const {
  return IsJournalName(leaf) && directory_.Has(leaf);
}

void Journals::ReadFile(File& file, SteadyTime cutoff, Records& records, Cursors& moved) {
  const uint32_t flags = file.header->magic == journal::kMagic ? file.header->flags.load() : 0;
  const uint64_t head = file.header->head;
  // With the head damaged, the checksums alone tell which records are whole.
  const bool head_fits = head - file.read <= file.ring.capacity;
  const uint64_t end = head_fits ? head : file.read + file.ring.capacity;
  const uint64_t start = file.read;
  uint64_t position = start;
  while (auto record = file.ring.Read(position, end)) {
    if (record->time > cutoff) break;
    if (position != file.read)
      LogWarning("skipped a damaged part of " + directory_.PathOf(ToText(file.name)));
    file.read = position += record->bytes;
    records.entries.push_back({file.name.process, record->time, std::move(record->change)});
  }
  if (head_fits && position == end && file.read != end) {
    LogWarning("skipped the damaged end of " + directory_.PathOf(ToText(file.name)));
    file.read = end;
  }

  file.lost_records = (flags & journal::kLostRecords) != 0;
  if (file.lost_records) records.lost_by.push_back(file.name.process);
  file.finished = (flags & journal::kSealed) != 0 && file.read == head;
  if (file.read != start) {
    file.resident = true;
    moved[ToText(file.name)] = file.read;
  }
  if (file.read != start || file.finished || file.lost_records) {
    unreleased_.insert(KeyOf(file.name));
  }
}

// Each journal is read at another instant. With one cutoff for all, no record is seen without those
// that were written before it.
void Journals::Read(SteadyTime cutoff, Records& records, Cursors& moved) {
  records.new_writers = std::exchange(new_writers_, {});
  for (auto& [key, file] : files_) {
    if (file.header != nullptr && !file.finished) ReadFile(file, cutoff, records, moved);
  }
  if (!std::ranges::is_sorted(records.entries, {}, &Records::Entry::time))
    std::ranges::stable_sort(records.entries, {}, &Records::Entry::time);
  owes_read_ = false;
}

void Journals::Suspect(const std::string& leaf) {
  if (const auto name = journal::ParseFileName(leaf)) suspects_[KeyOf(*name)] = kLooksAfterClose;
}

void Journals::SuspectAll() {
  for (const auto& [key, file] : files_) suspects_.try_emplace(key, 1);
}

void Journals::FindExecs(std::vector<Image>& execs) {
  for (auto& [key, looks] : suspects_) {
    const auto found = files_.find(key);
    const File* file = found == files_.end() ? nullptr : &found->second;
    const bool matters = file != nullptr && file->header != nullptr && !file->finished;
    const LockState lock = matters ? directory_.ProbeLock(ToText(file->name)) : LockState::kMissing;
    looks = lock == LockState::kHeld ? looks - 1 : 0;
    if (lock != LockState::kFree) continue;
    const uint32_t flags = file->header->flags & (journal::kSealed | journal::kLockShowsLife);
    if (flags != journal::kLockShowsLife) continue;
    // Of a process that is dying, the pidfd will tell.
    const auto stat = ReadStat(file->name.process.pid);
    if (stat && !stat->exiting && stat->start == file->name.process.start) {
      execs.push_back({file->name.process, file->name.image});
    }
  }
  std::erase_if(suspects_, [](const auto& suspect) { return suspect.second == 0; });
}

std::optional<op::Intend> Journals::IntentOf(const Image& image) const {
  SHMWARDEN_CHECK(!owes_read_);
  std::optional<op::Intend> intent;
  const auto end = files_.upper_bound({image.process, image.id, UINT32_MAX});
  for (auto next = files_.lower_bound({image.process, image.id, 0}); next != end && !intent;
       ++next) {
    const File& file = next->second;
    if (file.finished || file.header == nullptr) continue;
    const std::string_view slot(file.header->intent.data(), file.header->intent.size());
    intent = journal::DecodeIntent(slot.substr(0, file.header->intent_bytes));
  }
  return intent;
}

void Journals::Finish(const ProcessKey& process, std::optional<uint64_t> image) {
  SHMWARDEN_CHECK(!owes_read_);
  const auto end = files_.upper_bound({process, image.value_or(UINT64_MAX), UINT32_MAX});
  for (auto next = files_.lower_bound({process, image.value_or(0), 0}); next != end; ++next) {
    next->second.finished = true;
    unreleased_.insert(next->first);
  }
}

void Journals::Release(bool commit_is_durable, Cursors& moved) {
  std::erase_if(unreleased_, [&](const Key& key) {
    File& file = files_.at(key);
    if (file.finished) {
      directory_.RemoveFile(ToText(file.name));
      moved[ToText(file.name)] = 0;
      files_.erase(key);
      return true;
    }
    // Without a database the journal is the only lasting copy, but its writer must not be held up.
    if (!commit_is_durable && file.read - file.header->tail < file.ring.capacity / 2) return false;
    if (std::exchange(file.lost_records, false)) file.header->flags &= ~journal::kLostRecords;
    file.header->tail = file.read;
    return true;
  });
}

void Journals::MarkReaderGone() {
  for (auto& [key, file] : files_) {
    if (file.header != nullptr) file.header->flags |= journal::kReaderGone;
  }
}

void Journals::DropPages() {
  for (auto& [key, file] : files_) {
    if (!std::exchange(file.resident, false)) continue;
    madvise(file.mapping.data(), file.mapping.size(), MADV_DONTNEED);
  }
}

}  // namespace shmwarden
