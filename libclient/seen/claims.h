// Which of the files that a run sees being made are its own, so that a rule may reclaim them.
//
// To make a file does not make its content disposable. An editor makes one and renames it over the
// user's. So these are never claimed:
//
//   A file that takes the name of one that was not the run's, in one step or in two.
//   A file that is named after such a one, and so may hold its data: "db-wal", or "notes.gz".
//
// The run's processes tell each other what they know through notes beside the run's file. If one of
// those may have been lost, no more files are claimed. Segments and semaphores need no notes, and
// nor do the catalogue's names.
#pragma once

#include <cstdint>
#include <string>

#include "common/sys/owned_dir.h"
#include "libclient/seen/verdict.h"

namespace shmwarden {

// For a verdict of one of the user's own rules.
bool MayClaim(const Run& run, const Place& place, const Verdict& verdict);

enum class Maker : uint8_t {
  kStranger,
  kOurRun,
  kOurPython,  // Of our run too. Under the stock tracker a new name for it would stay, so that is
               // not claimed.
};
// By the tracker's record, for a place where the run would have made one.
Maker MakerOnRecord(const Run& run, const Place& place);
// For any other place, where an object need only be the user's and younger than the run. One with
// no birth time is a stranger's.
Maker MakerByBirth(const Run& run, const Place& place);
// It has no birth time, and lies where the run would have made a record.
bool NeedsRecordForMaker(const Place& place);
// Whether a directory above it would take it along because a program has registered that. It asks
// the tracker.
bool IsInRegisteredDirectory(const Place& place);
// True of a directory, and of a file that is not empty.
bool HoldsData(const Place& place);
// Whether there is a file with content, or a directory, that the run has not made. It can ask the
// tracker.
bool IsUsersOwn(const Run& run, const std::string& path);

// At the start of the run. `jobs` is where its file is. It can wait for one tick of the clock.
void StartNotes(const OwnedDir& jobs, JobId run);
// Just before a call that takes the name away from what is there.
void NoteNameGoing(const Run& run, const Place& place, const Verdict& verdict, bool is_removal);
// What is made under that name from now on is not claimed.
void NoteNameTaken(const Run& run, const Place& place);
// As `shmwarden keep` would, but for this object alone.
void Keep(const Place& place);
// A link that is kept would be of no use without it.
void KeepTargetOf(const Run& run, const Place& link);

}  // namespace shmwarden
