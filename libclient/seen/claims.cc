#include "libclient/seen/claims.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "schema/related_names.h"
#include "schema/state_names.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

// This note says that none of the others has been lost.
constexpr const char* kWhole = "0";
// Each name that is taken sets two of this many notes, so that they cannot use up the disk's
// inodes. Where others have set the two of a new name, that file is left unclaimed.
constexpr uint64_t kNotesForNames = 1024;

Result<OwnedDir> MakeNotes(const OwnedDir& jobs, JobId run) {
  Result<OwnedDir> notes = jobs.MakeChild(NotesNameOf(JobText(run)));
  if (notes.ok()) notes->OpenFile(kWhole, O_WRONLY | O_CREAT);
  return notes;
}

// A part of the run that is in another scope, or that release 0.1 started, must start its own
// notes.
Result<OwnedDir> OpenNotes(const Run& run) {
  const Session client;
  SHMWARDEN_TRY(client->Start());
  const Result<OwnedDir> jobs = client->place().OpenChild(state_file::kJobs);
  SHMWARDEN_TRY(jobs);
  Result<OwnedDir> notes = jobs->OpenChild(NotesNameOf(JobText(run.id())));
  if (!notes.Is(ENOENT) || RealPath(ParentOf(run.file())) == RealPath(jobs->path())) return notes;
  return MakeNotes(*jobs, run.id());
}

std::array<std::string, 2> NotesOfName(const std::string& path) {
  return {Hex(1 + Hash(path, 1) % kNotesForNames), Hex(1 + Hash(path, 2) % kNotesForNames)};
}

// Where the content of a packed file may be once that has gone.
std::vector<std::string> HeirsOf(const std::string& path) {
  std::vector<std::string> heirs = StemsOf(path);
  if (!heirs.empty()) heirs.push_back(heirs.back() + ".tar");  // As for "notes.tgz".
  return heirs;
}

}  // namespace

bool MayClaim(const Run& run, const Place& place, const Verdict& verdict) {
  const Result<OwnedDir> notes = OpenNotes(run);
  const auto is_there = [&](const std::string& leaf) { return notes->Has(leaf); };
  if (!notes.ok() || !is_there(kWhole) || std::ranges::all_of(NotesOfName(place.name), is_there))
    return false;
  // A lock is often named after what it guards, and only a file or a directory can hold data.
  if (verdict.rule == Rule::kFiles || verdict.fate == Fate::kAtNextCreate ||
      (place.type != type::kFile && place.type != type::kDir)) {
    return true;
  }
  return std::ranges::none_of(StemsOf(place.name),
                              [&](const std::string& stem) { return IsUsersOwn(run, stem); });
}

bool IsUsersOwn(const Run& run, const std::string& path) {
  const std::optional<Place> place = Place::OfPath(run, AT_FDCWD, path.c_str());
  if (!place || !HoldsData(*place)) return false;
  const bool is_recorded = Judge(run, *place).fate != Fate::kNone;
  return (is_recorded ? MakerOnRecord : MakerByBirth)(run, *place) == Maker::kStranger;
}

Maker MakerOnRecord(const Run& run, const Place& place) {
  const Result<Reply> reply =
      Session()->Ask({op::ListResources{{place.object.kind, place.object.name}}});
  const auto rows = reply.ok() ? ReadResources(reply->line).rows : std::vector<ResourceView>();
  if (rows.empty()) return Maker::kStranger;
  const ResourceView& row = rows[0];
  const bool is_ours = row.job != 0 && (row.job == run.id() || row.job == Session()->job());
  if (!is_ours || row.state == state::kKept || row.fate == Fate::kSpared) return Maker::kStranger;
  return row.by_python ? Maker::kOurPython : Maker::kOurRun;
}

bool IsInRegisteredDirectory(const Place& place) {
  // The tracker measures a directory to answer for it, so that answer serves for a while.
  constexpr Duration kAnswerServes = 1s;
  thread_local struct {
    uint64_t directory = 0;
    SteadyTime until;
    std::optional<bool> says;
  } last;
  if (!place.has_path()) return false;
  for (std::string above = ParentOf(place.name); ParentOf(above) != "/" && above != kShmDirectory;
       above = ParentOf(above)) {
    if (last.directory != Hash(above) || SteadyNow() >= last.until) {
      const Result<Reply> reply = Session()->Ask({op::ListResources{{Kind::kDir, above}}});
      // Without an answer, a needless record is the lesser harm.
      if (!reply.ok()) return true;
      const std::vector<ResourceView> rows = ReadResources(reply->line).rows;
      if (rows.empty()) continue;
      last = {Hash(above), SteadyNow() + kAnswerServes, std::nullopt};
      if (rows[0].fate == Fate::kNone && rows[0].state != state::kUnowned) last.says = true;
      // One that is kept holds back all that is above it.
      if (rows[0].state == state::kKept) last.says = false;
    }
    if (last.says) return *last.says;
  }
  return false;
}

Maker MakerByBirth(const Run& run, const Place& place) {
  const auto file = StatAt(AT_FDCWD, run.file().c_str());
  const auto facts = StatAt(AT_FDCWD, place.name.c_str());
  // Use can make the run's file look younger, which only spares more. The object's age must be
  // sure.
  const bool is_younger =
      file && facts && facts->stx_uid == geteuid() && BirthOf(*facts) > FirstTraceOf(*file);
  return is_younger ? Maker::kOurRun : Maker::kStranger;
}

bool HoldsData(const Place& place) {
  const auto facts = StatAt(AT_FDCWD, place.name.c_str());
  return facts && (S_ISDIR(facts->stx_mode) || (S_ISREG(facts->stx_mode) && facts->stx_size > 0));
}

bool NeedsRecordForMaker(const Place& place) {
  if (!place.IsAlwaysSeen()) return false;
  const auto facts = StatAt(AT_FDCWD, place.name.c_str());
  return !facts || BirthOf(*facts) == SystemTime();
}

void StartNotes(const OwnedDir& jobs, JobId run) {
  const SystemTime start = SystemNow();
  (void)MakeNotes(jobs, run);
  // Files are dated by a clock that moves in ticks, and what the run makes must be younger than the
  // run's own file.
  for (int tries = 0; tries < 100 && BirthClockNow() <= start; ++tries) Nap(250us);
}

void NoteNameGoing(const Run& run, const Place& place, const Verdict& verdict, bool is_removal) {
  // An empty file is a lock or a flag, which programs clear away and make anew as their own.
  // What --files names, the user has asked us to take, whatever had the name before.
  if (verdict.fate == Fate::kNone || (verdict.rule == Rule::kFiles && is_removal) ||
      !IsUsersOwn(run, place.name)) {
    return;
  }
  NoteNameTaken(run, place);
  for (const std::string& heir : is_removal ? HeirsOf(place.name) : std::vector<std::string>()) {
    const std::optional<Place> its_place = Place::OfPath(run, AT_FDCWD, heir.c_str());
    if (its_place && Judge(run, *its_place).Removes()) Keep(*its_place);
  }
}

void NoteNameTaken(const Run& run, const Place& place) {
  const Result<OwnedDir> notes = OpenNotes(run);
  if (!notes.ok()) return;
  for (const std::string& leaf : NotesOfName(place.name)) {
    if (!notes->OpenFile(leaf, O_WRONLY | O_CREAT)) notes->RemoveFile(kWhole);
  }
}

void Keep(const Place& place) {
  (void)Session().all().SendToAll(OrderToKeep(place.object, place.Identify().identity));
}

void KeepTargetOf(const Run& run, const Place& link) {
  const auto target = Place::OfPath(run, AT_FDCWD, RealPath(link.name).value_or("").c_str());
  if (target && (target->IsInShm() || Judge(run, *target).Removes())) Keep(*target);
}

}  // namespace shmwarden
