#include "tracker/store/database_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/sys/state_dir.h"

namespace shmwarden {
namespace {

// For each of the database and its log. A small disk may have to hold those of many scopes.
constexpr uint64_t kLeastReservedBytes = uint64_t{128} << 10;
constexpr uint64_t kMostReservedBytes = uint64_t{512} << 10;
constexpr uint64_t kDiskBytesForEachReserved = 512;
constexpr uint64_t kEmptyDatabaseBytes = 4096;

std::string FileNamed(const char* suffix) { return std::string(state_file::kDatabase) + suffix; }

uint64_t SizeOf(const OwnedDir& scope, const char* suffix) {
  const auto facts = scope.Stat(FileNamed(suffix));
  return facts ? facts->stx_size : 0;
}

// The log first, so that no new database can meet an old one.
void RemoveOpenFiles(const OwnedDir& scope) {
  for (const char* suffix : {"-wal", "-journal", ""}) scope.RemoveFile(FileNamed(suffix));
}

}  // namespace

void RemoveDatabaseFiles(const OwnedDir& scope) {
  for (const char* suffix : {"", "-wal", "-shm", "-journal", ".corrupt", ".corrupt-wal"})
    scope.RemoveFile(FileNamed(suffix));
}

Result<Storage::Loaded> DatabaseFile::Load(RowSink& sink) {
  if (SizeOf(scope_, "") == 0) {
    StartAfresh();
    return Loaded{};
  }
  const bool is_empty = SizeOf(scope_, "") <= kEmptyDatabaseBytes && SizeOf(scope_, "-wal") == 0;
  const Status opened = OpenFile(false);
  Result<Cursors> cursors = opened.ok() ? store_->Load(sink) : opened.error();
  if (cursors.ok()) return Loaded{std::move(*cursors)};

  const Error& why = cursors.error();
  if (why.code == kCorrupt) {
    SetAside(why);
  } else if (why.code == kTooNew || !is_empty) {
    return Error{why.code, fmt::format("cannot use {}: {}", Quoted(scope_.PathOf(FileNamed(""))),
                                       why.message)};
  }
  StartAfresh();
  return Loaded{.whole = false};
}

Status DatabaseFile::OpenFile(bool is_new) {
  Result<OwnedDir> home = scope_.Duplicate();
  SHMWARDEN_TRY(home);
  if (is_new) RemoveOpenFiles(*home);
  Result<std::unique_ptr<Store>> store = Store::Open(home->PathThroughHandle(FileNamed("")));
  if (!store.ok() && is_new) RemoveOpenFiles(*home);
  SHMWARDEN_TRY(store);
  if (store_ && is_new && !(*store)->CopyFrom(*store_).ok()) {
    if (!home_) return Error{kStorage, "there is no room for the database"};
    // The old one may have been unreadable or too large. The table has all but the history.
    emptied_ = true;
  }
  store_ = std::move(*store);
  // If its old directory were ever used again, this copy would be out of date.
  if (home_ && !home_->IsSameAs(*home)) RemoveDatabaseFiles(*home_);
  home_ = std::move(*home);
  reserved_.clear();
  for (const char* suffix : {"", "-wal"})
    reserved_.push_back(home_->OpenFile(FileNamed(suffix), O_RDWR));
  Reserve();
  return {};
}

void DatabaseFile::StartAfresh() {
  store_.reset();
  emptied_ = true;
  const Status opened = OpenFile(true);
  if (opened.ok()) return;
  LogWarning("keeping records in memory until there is room: " + opened.error().message);
  store_ = std::move(*Store::Open(Store::kInMemory));
  home_.reset();
}

void DatabaseFile::SetAside(const Error& why) {
  LogWarning(fmt::format("the database is corrupt ({}); it is now {}", why.message,
                         scope_.PathOf(FileNamed(".corrupt"))));
  store_.reset();
  scope_.Rename(FileNamed(""), FileNamed(".corrupt"));
  scope_.Rename(FileNamed("-wal"), FileNamed(".corrupt-wal"));
}

// So that commits go on when the user's program has filled the disk.
void DatabaseFile::Reserve() {
  for (const Fd& file : reserved_) {
    struct statvfs disk {};
    fstatvfs(file.get(), &disk);
    ReserveRoom(file.get(), 0,
                std::clamp<uint64_t>(disk.f_blocks * disk.f_frsize / kDiskBytesForEachReserved,
                                     kLeastReservedBytes, kMostReservedBytes));
  }
}

Status DatabaseFile::Commit(const Batch& batch) {
  Status status = store_->Commit(batch);
  written_ |= status.ok();
  if (!status.ok() && status.error().code == kCorrupt) {
    SetAside(status.error());
    StartAfresh();
  }
  return status;
}

void DatabaseFile::Maintain() {
  const bool is_in_place =
      home_ && home_->IsSameAs(scope_) && !store_->HasMoved() &&
      (!reserved_.back() || home_->HasAs(FileNamed("-wal"), reserved_.back().get()));
  if (!is_in_place && OpenFile(true).ok()) LogInfo("wrote the database again from memory");
  if (!std::exchange(written_, false)) return;
  store_->Checkpoint();
  store_->Shrink();
  Reserve();  // A checkpoint truncates the file, and the reserve with it.
}

}  // namespace shmwarden
