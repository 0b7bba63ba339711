#include "tracker/intake/file_events.h"

namespace shmwarden {

FileEvents::FileEvents(Journals& journals, JobFiles& job_files)
    : journals_(journals), job_files_(job_files), inotify_(Inotify::Open()) {
  if (!inotify_) failure_ = SystemError("inotify_init").message;
}

void FileEvents::Watch(const StateDir& dir) {
  if (!inotify_) return;
  const auto watch = [&](int& number, const OwnedDir& directory, uint32_t mask) {
    const int before = std::exchange(number, inotify_.Watch(directory.PathThroughHandle(), mask));
    if (number < 0) failure_ = SystemError("inotify_add_watch").message;
    if (before != number) inotify_.Unwatch(before);
  };
  failure_.clear();
  constexpr uint32_t kComingAndClosing = IN_MOVED_TO | IN_CLOSE_WRITE | IN_EXCL_UNLINK;
  // This one only wakes the tracker, which then finds out what has become of its directory.
  watch(scope_watch_, dir.scope, IN_DELETE | IN_MOVE_SELF);
  watch(journals_watch_, dir.journals, kComingAndClosing | IN_MODIFY | IN_DELETE);
  watch(jobs_watch_, dir.jobs, kComingAndClosing | IN_MODIFY | IN_DELETE);
}

void FileEvents::Handle(const Inotify::Event& event) {
  const std::string leaf(event.leaf);
  const bool closed = (event.mask & IN_CLOSE_WRITE) != 0;
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    Rescan();
    journals_.SuspectAll();
    job_files_.Suspect();
  } else if (event.watch == journals_watch_ && (event.mask & (IN_MODIFY | IN_DELETE)) != 0) {
    journals_.Inspect(leaf);  // A write through a mapping makes no event.
  } else if (event.watch == journals_watch_) {
    journals_.Add(leaf);
    if (closed) journals_.Suspect(leaf);
  } else if (event.watch == jobs_watch_) {
    job_files_.Notice(leaf);
    if (closed) job_files_.Suspect();
  } else if (closed) {
    job_files_.Suspect();
  }
}

void FileEvents::Drain() {
  // Each turn reads these, so the watch only makes that sooner. It ends with the file.
  for (const int fd : job_files_.TakeNewFirstFiles())
    inotify_.Watch(ProcPath(fd), IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE);
  inotify_.Drain([this](const Inotify::Event& event) { Handle(event); });
  if (!working()) Rescan();
}

void FileEvents::Rescan() {
  journals_.AddAll();
  job_files_.NoticeAll();
}

}  // namespace shmwarden
