// Hears from inotify when journals and job files appear, grow or are closed. Where there is no
// inotify to be had, it lists the directories instead.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/inotify.h"
#include "tracker/intake/job_files.h"
#include "tracker/intake/journals.h"

namespace shmwarden {

class FileEvents {
 public:
  FileEvents(Journals& journals, JobFiles& job_files);

  // Negative if there is no inotify.
  int fd() const { return inotify_.fd(); }
  // At the start, and whenever the directories have been made again.
  void Watch(const StateDir& dir);
  // Passes on what has happened since the last call.
  void Drain();
  // Finds the files by listing them.
  void Rescan();

  bool working() const { return failure_.empty(); }
  const std::string& failure() const { return failure_; }

 private:
  void Handle(const Inotify::Event& event);

  Journals& journals_;
  JobFiles& job_files_;
  Inotify inotify_;
  int scope_watch_ = -1;
  int journals_watch_ = -1;
  int jobs_watch_ = -1;
  std::string failure_;
};

}  // namespace shmwarden
