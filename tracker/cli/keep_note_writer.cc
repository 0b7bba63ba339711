#include "tracker/cli/keep_note_writer.h"

#include <algorithm>
#include <set>

#include "common/sys/file_facts.h"
#include "common/sys/state_dir.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

constexpr size_t kNotesBetweenPrunings = 1024;
// A name is also free between a file's removal and its next save.
constexpr size_t kFreeNamesRemembered = 1024;

}  // namespace

Result<KeepNoteWriter> KeepNoteWriter::Open() {
  const auto shm = PeekAt(OpenShm().get(), "");
  if (!shm) return SystemError("cannot look at /dev/shm");
  const Result<OwnedDir> root = StatePlace::OfThisProcess().OpenRoot();
  SHMWARDEN_TRY(root);
  Result<OwnedDir> notes = root->MakeChild(kKeepNotesDirectory);
  SHMWARDEN_TRY(notes);
  return KeepNoteWriter(std::move(*notes), InodeOf(*shm).first);
}

KeepNoteWriter::KeepNoteWriter(OwnedDir notes, uint64_t device)
    : notes_(std::move(notes)), names_(device), count_at_start_(Count()) {}

std::vector<std::string> KeepNoteWriter::NotesThatStartWith(const std::string& start) const {
  std::vector<std::string> notes = notes_.List();
  std::erase_if(notes, [&](const std::string& note) { return !note.starts_with(start); });
  return notes;
}

size_t KeepNoteWriter::Count() const { return notes_.List().size(); }

Status KeepNoteWriter::Write(const std::string& leaf, const std::string& path) const {
  SHMWARDEN_CHECK(!leaf.empty());
  const auto facts = PeekAt(AT_FDCWD, path.c_str());
  if (!facts) return SystemError("cannot look at " + Quoted(path));
  const auto write = [&](const std::string& note, const std::string& text) {
    if (notes_.WriteNote(note, text)) return true;
    if (errno != EEXIST) return false;
    // Pruning goes by the time of the latest keep.
    utimensat(AT_FDCWD, Concat(notes_.path(), '/', note).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    return true;
  };
  if (write(names_.ForInode(facts->stx_ino), "-") && write(names_.ForLeaf(leaf), leaf)) return {};
  return SystemError("cannot write to " + Quoted(notes_.path()));
}

void KeepNoteWriter::Prune() const {
  if (Count() / kNotesBetweenPrunings <= count_at_start_ / kNotesBetweenPrunings) return;
  PruneInodes();
  PruneLeaves();
}

void KeepNoteWriter::PruneInodes() const {
  // They are listed first, so that none is younger than a listing that judges it.
  const std::vector<std::string> all = NotesThatStartWith(names_.StartForInodes());
  std::set<std::string> of_gone(all.begin(), all.end());
  // One listing can miss a file that is renamed meanwhile.
  for (int listings = 0; listings < 2; ++listings) {
    const Listing listing = ListVolume(OpenShm());
    for (const auto& [inode, entry] : listing.entry_of_inode) of_gone.erase(names_.ForInode(inode));
  }
  for (const std::string& note : of_gone) notes_.RemoveFile(note);
}

void KeepNoteWriter::PruneLeaves() const {
  const Fd shm = OpenShm();
  std::vector<std::pair<SystemTime, std::string>> of_free;
  for (const std::string& note : NotesThatStartWith(names_.StartForLeaves())) {
    const auto facts = notes_.Stat(note);
    if (facts && !PeekAt(shm.get(), notes_.ReadNote(note).value_or("").c_str()))
      of_free.emplace_back(ToSystemTime(facts->stx_mtime), note);
  }
  std::ranges::sort(of_free, std::greater());
  for (size_t at = kFreeNamesRemembered; at < of_free.size(); ++at)
    notes_.RemoveFile(of_free[at].second);
}

}  // namespace shmwarden
