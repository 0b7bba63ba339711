#include "libclient/objects/claims.h"

#include <unistd.h>

#include "common/base/places.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "schema/state_names.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

Result<OwnedDir> OpenNotes(bool make) {
  const Session client;
  SHMWARDEN_TRY(client->Start());
  Result<OwnedDir> jobs = client->place().OpenScope();
  if (jobs.ok()) jobs = jobs->OpenChild(state_file::kJobs);
  SHMWARDEN_TRY(jobs);
  if (client->job() == 0) return Error{kNotFound, "this process is in no job"};
  const std::string leaf = NotesNameOf(JobText(client->job()));
  return make ? jobs->MakeChild(leaf) : jobs->OpenChild(leaf);
}

void Note(const std::string& leaf) {
  if (const Result<OwnedDir> notes = OpenNotes(true); notes.ok())
    notes->OpenFile(leaf, O_WRONLY | O_CREAT);
}

std::string NoteOfName(const std::string& path) { return Hex(Hash(path)); }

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

}  // namespace

bool MayClaim(const std::string& path, bool by_glob) {
  const Result<OwnedDir> notes = OpenNotes(false);
  if (notes.ok() && notes->Has(NoteOfName(path))) return false;
  const std::string parent = ParentOf(path);
  if (by_glob || parent == kShmDirectory) return true;
  // Only directories at the top are noted. One further down that is older has been moved in.
  const std::string top = path.substr(0, path.find('/', kShmDirectory.size() + 1));
  return notes.ok() && notes->Has(NoteOfDirectory(top)) && BirthAt(parent) >= BirthAt(top);
}

bool WasMadeInOurJob(const ObjectName& object, bool is_watched) {
  const Result<Reply> reply = Session()->Ask({op::ListResources{{object.kind, object.name}}});
  const JobId job = Session()->job();
  if (!reply.ok() || job == 0) return false;
  const std::vector<ResourceView> rows = ReadResources(reply->line).rows;
  if (!rows.empty()) return rows[0].job == job && rows[0].state != state::kKept;
  if (is_watched) return false;
  const SystemTime began = BirthOfOurJob();
  const Result<ObjectFacts> facts = OpsOf(object.kind).Inspect(object.name);
  return facts.ok() && facts->uid == geteuid() && facts->born >= began && began != SystemTime();
}

bool IsOlderThanOurJob(const std::string& path) {
  const SystemTime began = BirthOfOurJob();
  const SystemTime born = BirthAt(path);
  if (born != SystemTime() && born != began && began != SystemTime()) return born < began;
  // The clock is coarse, or there is none.
  return !WasMadeInOurJob(NameOfPath(path), true);
}

void NoteDirectoryMade(const std::string& path) {
  if (ParentOf(path) == kShmDirectory) Note(NoteOfDirectory(path));
}

void NoteNameTaken(const std::string& path) { Note(NoteOfName(path)); }

}  // namespace shmwarden
