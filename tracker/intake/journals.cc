#include "tracker/intake/journals.h"

#include <sys/mman.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "schema/state_names.h"

namespace shmwarden {
namespace {

constexpr size_t kMostUnreleasedBytes = size_t{1} << 20;

bool IsSound(const journal::Header& header, uint64_t ring_bytes) {
  return header.magic == journal::kMagic && header.capacity >= ring_bytes &&
         header.capacity <= journal::kLongestFile && header.capacity > 0;
}

}  // namespace

bool Journals::Map(int fd, File& file) {
  const auto facts = StatAt(fd, "");
  if (!facts) return false;
  const uint64_t bytes = std::min<uint64_t>(facts->stx_size, journal::kLongestFile);
  file.header = nullptr;
  file.mapping = GuardedMapping();
  file.damaged |= bytes < journal::kOnePageBytes;
  if (bytes <= journal::kOnePageHeaderBytes) return true;
  file.mapping = GuardedMapping(fd, bytes);
  if (!file.mapping) return false;
  auto* header = reinterpret_cast<journal::Header*>(file.mapping.data());
  const size_t start = journal::HeaderBytesFor(bytes);
  const std::span memory(file.mapping.data() + start, bytes - start);
  const bool sound = IsSound(*header, memory.size());
  if (header->magic == journal::kMagic && header->version > journal::kFormatVersion) return false;
  file.header = header;
  file.ring = {memory, sound ? header->capacity : memory.size()};
  file.damaged |= !sound || header->capacity != memory.size();
  if (sound && header->head - header->tail <= file.ring.capacity)
    file.read = std::max(file.read, header->tail.load());
  return true;
}

void Journals::Add(const std::string& leaf, uint64_t cursor) {
  const auto name = IsJournalName(leaf) ? journal::ParseFileName(leaf) : std::nullopt;
  if (!name || files_.contains(KeyOf(*name))) return;
  const Fd fd = directory_.OpenFile(leaf, O_RDWR | O_NONBLOCK);
  if (!fd && errno == ENOENT) return;
  File file{.name = *name, .read = cursor};
  if (!fd || !Map(fd.get(), file)) {
    unreadable_.insert(name->process);
    return;
  }
  Records::NewWriter writer{{name->process, name->image}};
  if (file.header != nullptr) {
    const bool sound = file.header->magic == journal::kMagic;
    if (sound && file.read > 0) writer.resumed_in = file.header->job;
    writer.still_writes = writer.resumed_in && ProbeLock(fd.get()) == LockState::kHeld;
    if (sound) file.view = views_.Declare(name->process, file.header->view);
  }
  files_.emplace(KeyOf(*name), std::move(file));
  new_writers_.push_back(writer);
}

void Journals::Inspect(const std::string& leaf) {
  const auto name = journal::ParseFileName(leaf);
  const auto known = name ? files_.find(KeyOf(*name)) : files_.end();
  if (known != files_.end()) Inspect(known->second);
}

void Journals::Inspect(File& file) {
  if (file.header == nullptr || file.deleted) return;
  const auto facts = directory_.Stat(ToText(file.name));
  if (!facts && errno == ENOENT) {
    // Its writer's next call makes a new one. The next read sees all that came before that.
    file.deleted = has_deleted_ = true;
    file.header->flags |= journal::kReaderGone;
  } else if (facts && facts->stx_size < file.mapping.size()) {
    file.damaged = true;
    if (!Map(directory_.OpenFile(ToText(file.name), O_RDWR | O_NONBLOCK).get(), file))
      file.header = nullptr;
  }
}

bool Journals::HasAnyOf(const ProcessKey& process, std::optional<uint64_t> image) const {
  const auto [first, end] = FilesOf(files_, process, image);
  return first != end;
}

bool Journals::HasAnyInPlace(const Image& image) const {
  const auto [first, end] = FilesOf(files_, image.process, image.id);
  return std::any_of(first, end, [](const auto& one) { return !one.second.deleted; });
}

JournalState Journals::StateOf(const Image& image) const {
  const auto [first, end] = FilesOf(files_, image.process, image.id);
  if (first == end) return JournalState::kNone;
  const bool is_locked = std::any_of(first, end, [&](const auto& one) {
    const File& file = one.second;
    return file.header != nullptr && (file.header->flags & journal::kLockShowsLife) != 0 &&
           directory_.ProbeLock(ToText(file.name)) == LockState::kHeld;
  });
  return is_locked ? JournalState::kLocked : JournalState::kUnlocked;
}

bool Journals::HasWatchedOne(const ProcessKey& process) const {
  const auto [first, end] = FilesOf(files_, process);
  return std::any_of(first, end, [](const auto& one) {
    const journal::Header* header = one.second.header;
    return header == nullptr || (header->flags & journal::kUnwatched) == 0;
  });
}

void Journals::ReportDamage(File& file, Records& records) {
  records.lost_by.push_back(file.name.process);
  if (directory_.ProbeLock(ToText(file.name)) == LockState::kHeld) return;
  LogWarning("records were lost from " + directory_.PathOf(ToText(file.name)));
  file.finished = true;
  unreleased_.insert(KeyOf(file.name));
}

void Journals::AddAll(const Cursors& cursors) {
  for (auto& [key, file] : files_) Inspect(file);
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
  file.damaged |= !head_fits;
  const uint64_t start = file.read;
  uint64_t position = start;
  while (auto record = file.ring.Read(position, end)) {
    if ((flags & journal::kFromElsewhere) != 0) record->time = std::min(cutoff, SteadyNow());
    if (record->time > cutoff) break;
    file.damaged |= position != file.read;
    file.read = position += record->bytes;
    records.entries.push_back(
        {file.name.process, record->time, std::move(record->change), file.view});
  }
  if (head_fits && position == end && file.read != end) {
    file.damaged = true;
    file.read = end;
  }

  const bool has_lost = (flags & journal::kLostRecords) != 0;
  if (has_lost) records.lost_by.push_back(file.name.process);
  // The flag must stay up until the records before it have been read, since it is about them.
  file.lost_records = has_lost && file.read == head;
  file.finished = (flags & journal::kSealed) != 0 && file.read == head;
  file.resident |= file.read != start;
  if (file.read != start || file.deleted) moved[ToText(file.name)] = file.deleted ? 0 : file.read;
  if (file.read != start || file.finished || file.lost_records) {
    unreleased_.insert(KeyOf(file.name));
  }
}

// Each journal is read at another instant. With one cutoff for all, no record is seen without those
// that were written before it.
void Journals::Read(SteadyTime cutoff, Records& records, Cursors& moved) {
  records.new_writers = std::exchange(new_writers_, {});
  records.journals_may_be_gone |= has_deleted_;
  for (auto& [key, file] : files_) {
    if (file.finished) continue;
    if (file.header != nullptr) ReadFile(file, cutoff, records, moved);
    file.damaged |= file.mapping.HasLostPages();
    if (file.damaged) ReportDamage(file, records);
  }
  for (const ProcessKey& writer : std::exchange(unreadable_, {})) records.lost_by.push_back(writer);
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

std::optional<Records::Entry> Journals::IntentOf(const Image& image) const {
  SHMWARDEN_CHECK(!owes_read_);
  for (auto [next, end] = FilesOf(files_, image.process, image.id); next != end; ++next) {
    const File& file = next->second;
    if (file.finished || file.header == nullptr) continue;
    const std::string_view slot(file.header->intent.data(),
                                journal::IntentBytesFor(file.mapping.size()));
    if (auto intent = journal::DecodeIntent(slot.substr(0, file.header->intent_bytes)))
      return Records::Entry{image.process, {}, std::move(*intent), file.view};
  }
  return std::nullopt;
}

void Journals::Finish(const ProcessKey& process, std::optional<uint64_t> image) {
  SHMWARDEN_CHECK(!owes_read_);
  for (auto [next, end] = FilesOf(files_, process, image); next != end; ++next) {
    next->second.finished = true;
    unreleased_.insert(next->first);
  }
}

bool Journals::IsCrowded() const {
  size_t bytes = 0;
  bool is_filling = false;
  for (const Key& key : unreleased_) {
    const File& file = files_.at(key);
    bytes += file.mapping.size();
    is_filling |= !file.finished && file.header != nullptr &&
                  file.read - file.header->tail >= file.ring.capacity / 2;
  }
  if (bytes > kMostUnreleasedBytes) return true;
  // A writer whose journal is full takes a larger one, if the disk has room for that.
  struct statvfs disk {};
  return is_filling && fstatvfs(directory_.OpenFile(".", O_PATH).get(), &disk) == 0 &&
         disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < kMostUnreleasedBytes;
}

void Journals::Release(Cursors& moved) {
  std::erase_if(unreleased_, [&](const Key& key) {
    File& file = files_.at(key);
    if (file.finished) {
      directory_.RemoveFile(ToText(file.name));
      moved[ToText(file.name)] = 0;
      files_.erase(key);
      return true;
    }
    if (file.header == nullptr) return true;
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

void Journals::MarkWatched(bool is_watched) {
  for (auto& [key, file] : files_) {
    if (file.header == nullptr) continue;
    is_watched ? file.header->flags &= ~journal::kUnwatched
               : file.header->flags |= journal::kUnwatched;
  }
}

void Journals::DropPages() {
  for (auto& [key, file] : files_) {
    if (!std::exchange(file.resident, false) || !file.mapping) continue;
    madvise(file.mapping.data(), file.mapping.size(), MADV_DONTNEED);
  }
}

}  // namespace shmwarden
