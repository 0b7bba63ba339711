// Hears from inotify when journals and job files appear, grow or are closed. Where there is no
// inotify to be had, it lists the directories instead.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/inotify.h"
#include "tracker/server/ledger.h"

namespace shmwarden {

class FileEvents {
 public:
  explicit FileEvents(Ledger& ledger);

  // Negative if there is no inotify.
  int fd() const { return inotify_.fd(); }
  // At the start, and whenever the directories have been made again.
  void Watch();
  // Tells the ledger what has happened since the last call.
  void Drain();

  bool working() const { return failure_.empty(); }
  const std::string& failure() const { return failure_; }
  // Each says so once.
  bool TakeJobFileClosed() { return std::exchange(job_file_closed_, false); }
  bool TakeDirectoryLost() { return std::exchange(directory_lost_, false); }

 private:
  void Handle(int watch, uint32_t mask, const std::string& leaf);

  Ledger& ledger_;
  Inotify inotify_;
  int journals_ = -1;
  int jobs_ = -1;
  std::string failure_;
  bool job_file_closed_ = false;
  bool directory_lost_ = false;
};

}  // namespace shmwarden
