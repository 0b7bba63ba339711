// Keeps a scope's database in service when its file is corrupt, deleted, or on a full disk.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/sys/owned_dir.h"
#include "tracker/store/storage.h"

namespace shmwarden {

// The database first, and then what lies beside it.
void RemoveDatabaseFiles(const OwnedDir& scope);

class DatabaseFile final : public Storage {
 public:
  // It follows `scope` when that is given a new directory.
  explicit DatabaseFile(const OwnedDir& scope) : scope_(scope) {}

  Result<Loaded> Load(RowSink& sink) override;
  Status Commit(const Batch& batch) override;
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter) override {
    return store_->History(filter);
  }
  bool TakeEmptied() override { return std::exchange(emptied_, false); }
  bool IsDurable() const override { return home_.has_value(); }

  // Once a second, and after the state directory has been made again.
  void Maintain();

 private:
  Status OpenFile(bool is_new);
  void StartAfresh();
  void SetAside(const Error& why);
  void Reserve();

  const OwnedDir& scope_;
  // The directory of the open file, or none while the records are in memory. SQLite's path leads
  // through this handle.
  std::optional<OwnedDir> home_;
  std::vector<Fd> reserved_;  // They outlive the store: to close one would drop SQLite's lock.
  std::unique_ptr<Store> store_;
  bool emptied_ = false;
  bool written_ = false;
};

}  // namespace shmwarden
