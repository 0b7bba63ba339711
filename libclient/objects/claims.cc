#include "libclient/objects/claims.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/places.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "common/sys/settings.h"
#include "libclient/link/session.h"
#include "schema/state_names.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

// This note says that none of the others has been lost.
constexpr const char* kWhole = "0";
// Each name that is taken sets two of this many notes, so that they cannot use up the disk's
// inodes. Where others have set the two of a new name, that file is left unclaimed.
constexpr uint64_t kNotesForNames = 1024;

// A part of the run that is in another scope, or that release 0.1 started, must start its own
// notes.
bool WereStartedHere(const OwnedDir& jobs) {
  const std::string job_file = settings::kJobFile.Get();
  return job_file.starts_with('/') && RealPath(ParentOf(job_file)) == RealPath(jobs.path());
}

Result<OwnedDir> OpenNotes(bool starts) {
  const Session client;
  SHMWARDEN_TRY(client->Start());
  const Result<OwnedDir> jobs = client->place().OpenChild(state_file::kJobs);
  SHMWARDEN_TRY(jobs);
  if (client->job() == 0) return Error{kNotFound, "this process is in no job"};
  const std::string leaf = NotesNameOf(JobText(client->job()));
  Result<OwnedDir> notes = jobs->OpenChild(leaf);
  if (!notes.Is(ENOENT) || (!starts && WereStartedHere(*jobs))) return notes;
  notes = jobs->MakeChild(leaf);
  if (notes.ok()) notes->OpenFile(kWhole, O_WRONLY | O_CREAT);
  return notes;
}

std::array<std::string, 2> NotesOfName(const std::string& path) {
  return {Hex(1 + Hash(path, 1) % kNotesForNames), Hex(1 + Hash(path, 2) % kNotesForNames)};
}

std::string NoteOfDirectory(const std::string& path) {
  return Hex(Hash(ToText(IdentifyAt(AT_FDCWD, path.c_str()).identity), 1));
}

SystemTime BirthAt(const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  return facts ? BirthOf(*facts) : SystemTime();
}

SystemTime BirthOfOurJob() {
  const Result<int> job_file = Session()->JobDescriptor();
  const auto facts = job_file.ok() ? StatAt(*job_file, "") : std::nullopt;
  return facts ? BirthOf(*facts) : SystemTime();
}

bool HasContent(const struct statx& facts) { return S_ISREG(facts.stx_mode) && facts.stx_size > 0; }

// Whether there is a file with content, or a directory, that the run has not made.
bool IsUsersOwn(const OwnedDir& notes, const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (facts && S_ISDIR(facts->stx_mode))
    return ParentOf(path) == kShmDirectory && !notes.Has(NoteOfDirectory(path));
  return facts && HasContent(*facts) && MakerOf(NameOfPath(path), true) == Maker::kStranger;
}

// "a.tar" and "a" for "a.tar.gz", and "db" for "db-wal".
std::vector<std::string> StemsOf(const std::string& path) {
  std::vector<std::string> stems;
  for (const std::string_view suffix : {".lock", ".pid", ".tmp"}) {
    if (path.ends_with(suffix)) return stems;
  }
  for (const std::string_view suffix : {"-wal", "-journal", "-shm", "~"}) {
    if (path.ends_with(suffix) && LeafOf(path) != suffix)
      stems.push_back(path.substr(0, path.size() - suffix.size()));
  }
  const size_t leaf = path.rfind('/') + 1;
  for (size_t dot = leaf; (dot = path.find('.', dot + 1)) != std::string::npos;) {
    if (path.find_first_not_of('.', leaf) < dot) stems.push_back(path.substr(0, dot));
  }
  return stems;
}

bool MayClaim(const OwnedDir& notes, const std::string& path, bool by_glob) {
  const auto is_there = [&](const std::string& leaf) { return notes.Has(leaf); };
  if (!notes.Has(kWhole) || std::ranges::all_of(NotesOfName(path), is_there)) return false;
  if (by_glob) return true;
  // Only directories at the top are noted. One further down that is older has been moved in.
  const std::string top = TopLevelPath(path);
  if (top != path && !(notes.Has(NoteOfDirectory(top)) && BirthAt(ParentOf(path)) >= BirthAt(top)))
    return false;
  return std::ranges::none_of(StemsOf(path),
                              [&](const std::string& stem) { return IsUsersOwn(notes, stem); });
}

void NoteNameTaken(const OwnedDir& notes, const std::string& path) {
  for (const std::string& leaf : NotesOfName(path)) {
    if (!notes.OpenFile(leaf, O_WRONLY | O_CREAT)) notes.RemoveFile(kWhole);
  }
}

}  // namespace

bool MayClaim(const std::string& path, bool by_glob) {
  const Result<OwnedDir> notes = OpenNotes(false);
  return notes.ok() && MayClaim(*notes, path, by_glob);
}

Maker MakerOf(const ObjectName& object, bool is_watched) {
  const Result<Reply> reply = Session()->Ask({op::ListResources{{object.kind, object.name}}});
  const JobId job = Session()->job();
  if (!reply.ok() || job == 0) return Maker::kStranger;
  const std::vector<ResourceView> rows = ReadResources(reply->line).rows;
  if (!rows.empty()) {
    if (rows[0].job != job || rows[0].state == state::kKept) return Maker::kStranger;
    return rows[0].by_python ? Maker::kOurPython : Maker::kOurJob;
  }
  if (is_watched) return Maker::kStranger;
  const SystemTime began = BirthOfOurJob();
  const Result<ObjectFacts> facts = OpsOf(object.kind).Inspect(object.name);
  const bool is_younger =
      facts.ok() && facts->uid == geteuid() && facts->born >= began && began != SystemTime();
  return is_younger ? Maker::kOurJob : Maker::kStranger;
}

void StartNotes() { (void)OpenNotes(true); }

void NoteDirectoryMade(const std::string& path) {
  if (ParentOf(path) != kShmDirectory) return;
  const Result<OwnedDir> notes = OpenNotes(false);
  if (notes.ok() && MayClaim(*notes, path, false))
    notes->OpenFile(NoteOfDirectory(path), O_WRONLY | O_CREAT);
}

void NoteNameGoing(const std::string& path, bool by_glob, bool is_removal) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  if (!facts) return;
  const bool is_top_directory = S_ISDIR(facts->stx_mode) && ParentOf(path) == kShmDirectory;
  // An empty file is a lock or a flag, which programs clear away and make anew as their own.
  // What --files names, the user has asked us to take, whatever had the name before.
  if (!is_top_directory && (!HasContent(*facts) || (by_glob && is_removal))) return;
  const Result<OwnedDir> notes = OpenNotes(false);
  if (!notes.ok()) return;
  // Nothing in the user's own directories is claimed anyway.
  if (!by_glob && TopLevelPath(path) != path && !notes->Has(NoteOfDirectory(TopLevelPath(path))))
    return;
  if (!IsUsersOwn(*notes, path)) {
    if (is_top_directory && is_removal && List(path).empty())
      notes->RemoveFile(NoteOfDirectory(path));
    return;
  }
  NoteNameTaken(*notes, path);
  // What "notes.gz" held may now be only in "notes".
  for (const std::string& stem : StemsOf(path)) {
    if (is_removal && Exists(stem))
      (void)Session().all().SendToAll(op::Unregister{NameOfPath(stem)});
  }
}

}  // namespace shmwarden
