#include "tracker/server/file_events.h"

namespace shmwarden {

FileEvents::FileEvents(Ledger& ledger) : ledger_(ledger), inotify_(Inotify::Open()) {
  if (!inotify_) failure_ = SystemError("inotify_init").message;
}

void FileEvents::Watch() {
  if (!inotify_) return;
  constexpr uint32_t kBoth = IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE_SELF | IN_EXCL_UNLINK;
  journals_ = inotify_.Watch(ledger_.dir.journals(), kBoth);
  jobs_ = inotify_.Watch(ledger_.dir.jobs(), kBoth | IN_MODIFY);
  failure_ = journals_ < 0 || jobs_ < 0 ? SystemError("inotify_add_watch").message : "";
}

void FileEvents::Handle(int watch, uint32_t mask, const std::string& leaf) {
  if ((mask & IN_Q_OVERFLOW) != 0) {
    ledger_.FindFiles();
    ledger_.journals.SuspectAll();
    job_file_closed_ = true;
  } else if ((mask & IN_DELETE_SELF) != 0) {
    failure_ = "the state directory has been deleted";
    directory_lost_ = true;
  } else if (watch == journals_) {
    ledger_.journals.Add(leaf);
    if ((mask & IN_CLOSE_WRITE) != 0) ledger_.journals.Suspect(leaf);
  } else if (watch == jobs_) {
    ledger_.job_files.Notice(leaf);
    job_file_closed_ |= (mask & IN_CLOSE_WRITE) != 0;
  }
}

void FileEvents::Drain() {
  inotify_.Drain([&](const Inotify::Event& event) {
    Handle(event.watch, event.mask, std::string(event.leaf));
  });
  if (!working()) ledger_.FindFiles();
}

}  // namespace shmwarden
