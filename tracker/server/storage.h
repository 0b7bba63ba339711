// Keeps the store in service when its file is corrupt, deleted, or on a full disk. The table in
// memory is the truth, so a new file can always be written from it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "common/sys/fd.h"
#include "tracker/core/core.h"
#include "tracker/store/store.h"

namespace shmwarden {

class Storage {
 public:
  Storage(std::string path, Core& core) : path_(std::move(path)), core_(core) {}

  // Restores the core's table. Fails only if a database exists that must not be replaced.
  Result<Cursors> Load();

  void Remember(HistoryRow entry);
  void MoveCursor(const std::string& file, uint64_t position) { cursors_[file] = position; }
  Status Commit();
  Result<std::vector<HistoryRow>> History(const HistoryFilter& filter);

  // Once a second, and after the state directory has been made again.
  void Maintain();
  // Whether all that was committed is in a file.
  bool durable() const { return !in_memory_ && failure_.empty(); }
  std::string warning() const;
  // Whether another commit has something to do that the last one put off.
  bool HasBacklog() const {
    return failure_.empty() && (!history_.empty() || core_.table().unsaved().HasLeisurely());
  }

 private:
  Status OpenFile(bool is_new);
  void StartAfresh();
  void SetAside(const Error& why);
  void Unlink();
  void Reserve();

  std::string path_;
  Core& core_;
  std::vector<Fd> reserved_;  // Outlive the store: closing one would drop SQLite's lock.
  std::unique_ptr<Store> store_;
  bool in_memory_ = false;
  bool written_ = false;
  std::string failure_;
  std::deque<HistoryRow> history_;
  Cursors cursors_;
};

}  // namespace shmwarden
