#include "tracker/server/storage.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "schema/bounds.h"
#include "tracker/server/log.h"

namespace shmwarden {
namespace {

constexpr off_t kReservedBytes = off_t{512} << 10;
constexpr size_t kLeisurelyErasures = 2000;
constexpr uint64_t kEmptyDatabaseBytes = 4096;

uint64_t SizeOf(const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  return facts ? facts->stx_size : 0;
}

}  // namespace

Result<Cursors> Storage::Load() {
  if (SizeOf(path_) == 0) {
    StartAfresh();
    return Cursors();
  }
  const bool is_empty = SizeOf(path_) <= kEmptyDatabaseBytes && SizeOf(path_ + "-wal") == 0;
  const Status opened = OpenFile(false);
  Result<Cursors> cursors = opened.ok() ? Result<Cursors>(Cursors()) : opened.error();
  if (opened.ok()) core_.Load([&](RowSink& sink) { return (cursors = store_->Load(sink)).ok(); });
  if (cursors.ok()) return cursors;

  if (cursors.error().code == kCorrupt) {
    SetAside(cursors.error());
  } else if (cursors.error().code == kTooNew || !is_empty) {
    return cursors;
  }
  StartAfresh();
  return Cursors();
}

Status Storage::OpenFile(bool is_new) {
  if (is_new) Unlink();
  Result<std::unique_ptr<Store>> store = Store::Open(path_);
  if (!store.ok() && is_new) Unlink();
  SHMWARDEN_TRY(store);
  if (store_ && is_new && !(*store)->CopyFrom(*store_).ok()) {
    // The old one may have been unreadable or too large. The table has all but the history.
    if (in_memory_) return Error{kStorage, "there is no room for the database"};
    core_.MarkNothingSaved();
  }
  store_ = std::move(*store);
  in_memory_ = false;
  reserved_.clear();
  for (const char* suffix : {"", "-wal"}) reserved_.push_back(Open(path_ + suffix, O_RDWR));
  Reserve();
  return {};
}

void Storage::StartAfresh() {
  store_.reset();
  core_.MarkNothingSaved();
  const Status opened = OpenFile(true);
  if (opened.ok()) return;
  LogWarning("keeping records in memory until there is room: " + opened.error().message);
  store_ = std::move(*Store::Open(Store::kInMemory));
  in_memory_ = true;
}

void Storage::SetAside(const Error& why) {
  LogWarning(Concat("the database is corrupt (", why.message, "); it is now ", path_, ".corrupt"));
  store_.reset();
  (void)rename(path_.c_str(), (path_ + ".corrupt").c_str());
  (void)rename((path_ + "-wal").c_str(), (path_ + ".corrupt-wal").c_str());
}

void Storage::Unlink() {
  for (const char* suffix : {"-wal", "-journal", ""}) unlink((path_ + suffix).c_str());
}

// So that commits go on when the user's program has filled the disk.
void Storage::Reserve() {
  for (const Fd& file : reserved_) fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, kReservedBytes);
}

void Storage::Remember(HistoryRow entry) {
  history_.push_back(std::move(entry));
  if (history_.size() > limits::kHistoryRows) history_.pop_front();
}

Status Storage::Commit() {
  // A long run of removals goes first: most of its rows would only be written to be trimmed.
  const bool busy = core_.CountDue() > 0;
  const size_t leisurely = busy ? 0 : kLeisurelyErasures;
  Batch batch = core_.CollectChanges(leisurely);
  const auto entries = static_cast<ptrdiff_t>(std::min(leisurely, history_.size()));
  batch.history.assign(history_.begin(), history_.begin() + entries);
  if (batch.empty() && cursors_.size() < kLeisurelyErasures) return {};
  batch.cursors = cursors_;
  Status status = store_->Commit(batch);
  if (!status.ok() && status.error().code == kCorrupt) {
    SetAside(status.error());
    StartAfresh();
  } else if (!status.ok() && std::exchange(failure_, status.error().message).empty()) {
    LogWarning("cannot commit; will keep trying: " + failure_);
  }
  if (!status.ok()) return status;

  core_.MarkSaved();
  history_.erase(history_.begin(), history_.begin() + entries);
  cursors_.clear();
  failure_.clear();
  written_ = true;
  return {};
}

Result<std::vector<HistoryRow>> Storage::History(const HistoryFilter& filter) {
  if (!history_.empty()) {
    const Batch batch{.history = {history_.begin(), history_.end()}};
    if (store_->Commit(batch).ok()) history_.clear();
  }
  return store_->History(filter);
}

void Storage::Maintain() {
  if ((in_memory_ || store_->HasMoved()) && OpenFile(true).ok()) {
    LogInfo("wrote the database again from memory");
  }
  if (!std::exchange(written_, false)) return;
  store_->Shrink();
  Reserve();  // A checkpoint truncates the file, and the reserve with it.
}

std::string Storage::warning() const {
  if (in_memory_) return "no room for the database: records are in memory until there is";
  return failure_.empty() ? "" : "cannot write the database: " + failure_;
}

}  // namespace shmwarden
