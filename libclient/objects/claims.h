// Which of the files that `run --native` sees being made are the run's own.
//
// To make a file does not make its content disposable. An editor makes one and renames it over the
// user's, and git adds one to a repository that was there before. So these are never claimed:
//
//   A file in a directory that the run did not make, unless a glob of --files asks for it.
//   A file that takes the name of one that was not the run's, in one step or in two.
//   A file that is named after such a one, and so may hold its data: "db-wal", or "notes.gz".
//
// The run's processes tell each other what they know through notes beside the job's file. If one of
// those may have been lost, no more files are claimed. Segments and semaphores need no notes.
#pragma once

#include <cstdint>
#include <string>

#include "common/kinds/object_name.h"

namespace shmwarden {

// Every path is absolute, with no link in its parent.

// `by_glob` says whether --files names it.
bool MayClaim(const std::string& path, bool by_glob);

enum class Maker : uint8_t {
  kStranger,
  kOurJob,
  kOurPython,  // Of our job too. Under the stock tracker a new name for it would stay, so that is
               // not claimed.
};
// Whether the object under that name is on record as this job's. If it is somewhere that is not
// `watched`, it need only be younger than the job.
Maker MakerOf(const ObjectName& object, bool is_watched);

// At the start of the run.
void StartNotes();
void NoteDirectoryMade(const std::string& path);
// Just before a call that takes the name away from its file or directory.
void NoteNameGoing(const std::string& path, bool by_glob, bool is_removal);

}  // namespace shmwarden
