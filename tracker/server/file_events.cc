#include "tracker/server/file_events.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

namespace shmwarden {

FileEvents::FileEvents(Ledger& ledger)
    : ledger_(ledger), inotify_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (!inotify_) failure_ = SystemError("inotify_init").message;
}

void FileEvents::Watch() {
  if (!inotify_) return;
  constexpr uint32_t kBoth = IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE_SELF | IN_EXCL_UNLINK;
  journals_ = inotify_add_watch(fd(), ledger_.dir.journals().c_str(), kBoth);
  jobs_ = inotify_add_watch(fd(), ledger_.dir.jobs().c_str(), kBoth | IN_MODIFY);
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
  alignas(inotify_event) std::array<char, 8192> buffer;
  for (ssize_t got = 0; inotify_ && (got = read(fd(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + got;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      Handle(event->wd, event->mask, event->len > 0 ? event->name : "");
      next += sizeof *event + event->len;
    }
    // It was not full, so there is no more.
    if (static_cast<size_t>(got) < buffer.size() / 2) break;
  }
  if (!working()) ledger_.FindFiles();
}

}  // namespace shmwarden
