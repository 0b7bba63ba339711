#include "tracker/server/journals.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "common/sys/file_lock.h"
#include "common/sys/process.h"
#include "tracker/server/log.h"

namespace shmwarden {
namespace {

constexpr uint64_t kLongestFile = uint64_t{16} << 20;

bool IsSound(const journal::Header& header, uint64_t ring_bytes) {
  return header.magic == journal::kMagic && header.capacity >= ring_bytes &&
         header.capacity <= kLongestFile && header.capacity > 0;
}

}  // namespace

void Journals::Add(const std::string& leaf, uint64_t cursor) {
  const auto name = journal::ParseFileName(leaf);
  if (!name || ToText(*name) != leaf || files_.contains(KeyOf(*name))) return;
  const Fd fd = Open(directory_ + "/" + leaf, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts) return;

  File file{.name = *name, .read = cursor};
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
    if (sound && file.read > 0 && core_.table().FindLive(name->process) == nullptr) {
      const op::Join join{host_.CommandOf(name->process), file.header->job, name->image};
      (void)core_.Apply(name->process, join, {});
    }
  }
  files_.emplace(KeyOf(*name), std::move(file));
  host_.Watch(name->process);
}

void Journals::Read(File& file, SteadyTime cutoff, std::vector<Entry>& entries) {
  const uint32_t flags = file.header->magic == journal::kMagic ? file.header->flags.load() : 0;
  const uint64_t head = file.header->head;
  // With the head damaged, the checksums alone tell which records are whole.
  const bool head_fits = head - file.read <= file.ring.capacity;
  const uint64_t end = head_fits ? head : file.read + file.ring.capacity;
  const uint64_t start = file.read;
  uint64_t position = start;
  while (auto record = file.ring.Read(position, end)) {
    if (record->time > cutoff) break;
    if (position != file.read) LogWarning("skipped a damaged part of " + PathOf(file));
    file.read = position += record->bytes;
    entries.push_back({file.name.process, std::move(*record)});
  }
  if (head_fits && position == end && file.read != end) {
    LogWarning("skipped the damaged end of " + PathOf(file));
    file.read = end;
  }

  file.lost_records = (flags & journal::kLostRecords) != 0;
  file.finished = (flags & journal::kSealed) != 0 && file.read == head;
  if (file.read != start) {
    file.resident = true;
    storage_.MoveCursor(ToText(file.name), file.read);
  }
  if (file.read != start || file.finished || file.lost_records) {
    unreleased_.insert(KeyOf(file.name));
  }
}

void Journals::Apply(SteadyTime cutoff) {
  std::vector<Entry> entries;
  for (auto& [key, file] : files_) {
    if (file.header != nullptr && !file.finished) Read(file, cutoff, entries);
  }
  const auto time_of = [](const Entry& entry) { return entry.record.time; };
  if (!std::ranges::is_sorted(entries, {}, time_of)) std::ranges::stable_sort(entries, {}, time_of);

  const Duration to_wall_time = SystemNow().time_since_epoch() - SteadyNow().time_since_epoch();
  std::string refusal;
  for (const auto& [sender, record] : entries) {
    const Status status = core_.Apply(sender, record.change,
                                      SystemTime(record.time.time_since_epoch() + to_wall_time));
    if (!status.ok() && status.error().code != kNotFound) refusal = status.error().message;
  }
  if (!refusal.empty()) LogWarning("not tracked: " + refusal);
  for (const Key& key : unreleased_) {
    if (files_.at(key).lost_records) core_.RecordsLost(std::get<ProcessKey>(key));
  }
}

void Journals::Suspect(const std::string& leaf) {
  if (const auto name = journal::ParseFileName(leaf)) suspects_[KeyOf(*name)] = kLooksAfterClose;
}

void Journals::SuspectAll() {
  for (const auto& [key, file] : files_) suspects_.try_emplace(key, 1);
}

std::vector<journal::FileName> Journals::FindExecs() {
  std::vector<journal::FileName> execs;
  for (auto& [key, looks] : suspects_) {
    const auto found = files_.find(key);
    const File* file = found == files_.end() ? nullptr : &found->second;
    const bool matters = file != nullptr && file->header != nullptr && !file->finished;
    const LockState lock = matters ? ProbeLockAt(AT_FDCWD, PathOf(*file)) : LockState::kMissing;
    looks = lock == LockState::kHeld ? looks - 1 : 0;
    if (lock != LockState::kFree) continue;
    const uint32_t flags = file->header->flags & (journal::kSealed | journal::kLockShowsLife);
    if (flags != journal::kLockShowsLife) continue;
    // Of a process that is dying, the pidfd will tell.
    const auto stat = ReadStat(file->name.process.pid);
    if (stat && !stat->exiting && stat->start == file->name.process.start) {
      execs.push_back(file->name);
    }
  }
  std::erase_if(suspects_, [](const auto& suspect) { return suspect.second == 0; });
  return execs;
}

void Journals::Finish(const ProcessKey& process, std::optional<uint64_t> image) {
  const Process* known = core_.table().FindLive(process);
  for (auto next = files_.lower_bound({process, 0, 0});
       next != files_.end() && next->second.name.process == process; ++next) {
    File& file = next->second;
    if (file.finished || image.value_or(file.name.image) != file.name.image) continue;
    file.finished = true;
    unreleased_.insert(next->first);
    if (file.header == nullptr || known == nullptr || known->image != file.name.image) continue;
    const std::string_view slot(file.header->intent.data(), file.header->intent.size());
    const auto intent = journal::DecodeIntent(slot.substr(0, file.header->intent_bytes));
    if (intent) (void)core_.Apply(process, *intent, {});
  }
}

void Journals::EndProcess(const ProcessKey& process) {
  Finish(process, std::nullopt);
  core_.ProcessDied(process);
}

void Journals::EndImage(const journal::FileName& writer) {
  Finish(writer.process, writer.image);
  core_.ImageEnded(writer.process, writer.image);
}

void Journals::Release() {
  std::erase_if(unreleased_, [&](const Key& key) {
    File& file = files_.at(key);
    if (file.finished) {
      unlink(PathOf(file).c_str());
      storage_.MoveCursor(ToText(file.name), 0);
      files_.erase(key);
      return true;
    }
    // Without a database the journal is the only lasting copy, but its writer must not be held up.
    if (!storage_.durable() && file.read - file.header->tail < file.ring.capacity / 2) return false;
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
