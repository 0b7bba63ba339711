#include "tracker/cli/keep_notes.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/file_facts.h"
#include "schema/related_names.h"

namespace shmwarden {
namespace {

constexpr const char* kKeepNotes = "kept";
// Below this, the note of a name outlasts the time between a file's removal and its next save.
constexpr size_t kMostKeepNotesUnpruned = 1024;

std::string StartOfInodeNotes(uint64_t device) { return Concat(device, "-inode-"); }
std::string StartOfNameNotes(uint64_t device) { return Concat(device, "-name-"); }

// The top-level name that the note speaks for now. Empty if its object has gone, and nothing if it
// is not a note about that volume.
std::optional<std::string> LeafOfKeepNote(const OwnedDir& notes, const std::string& note,
                                          const Listing& listing) {
  if (note.starts_with(StartOfNameNotes(listing.device))) return notes.ReadNote(note);
  const std::string start = StartOfInodeNotes(listing.device);
  const auto inode =
      note.starts_with(start) ? ParseNumber<uint64_t>(note.substr(start.size())) : std::nullopt;
  if (!inode) return std::nullopt;
  const auto found = listing.entry_of_inode.find(*inode);
  return found != listing.entry_of_inode.end() ? listing.entries[found->second].leaf : "";
}

}  // namespace

Status WriteKeepNotes(const OwnedDir& root, const std::string& leaf, const std::string& path) {
  SHMWARDEN_CHECK(!leaf.empty());
  const auto facts = PeekAt(AT_FDCWD, path.c_str());
  if (!facts) return SystemError("cannot look at " + Quoted(path));
  const Result<OwnedDir> notes = root.MakeChild(kKeepNotes);
  SHMWARDEN_TRY(notes);
  const auto [device, inode] = InodeOf(*facts);
  const auto write = [&](const std::string& note, const std::string& text) {
    return notes->WriteNote(note, text) || errno == EEXIST;
  };
  if (write(Concat(StartOfInodeNotes(device), inode), "-") &&
      write(Concat(StartOfNameNotes(device), Hex(Hash(leaf))), leaf))
    return {};
  return SystemError("cannot write to " + Quoted(notes->path()));
}

void PruneKeepNotes(const OwnedDir& root) {
  const Result<OwnedDir> notes = root.OpenChild(kKeepNotes);
  // They are listed first, so that none is younger than the listing that judges it.
  const std::vector<std::string> all = notes.ok() ? notes->List() : std::vector<std::string>();
  if (all.size() <= kMostKeepNotesUnpruned) return;
  const Fd shm = OpenShm();
  const Listing listing = ListVolume(shm);
  for (const std::string& note : all) {
    const std::optional<std::string> leaf = LeafOfKeepNote(*notes, note, listing);
    if (leaf && (leaf->empty() || !PeekAt(shm.get(), leaf->c_str()))) notes->RemoveFile(note);
  }
}

Status KeptEntries::AddNotesIn(const OwnedDir& root, const Listing& listing) {
  const Result<OwnedDir> notes = root.OpenChild(kKeepNotes);
  if (notes.Is(ENOENT)) return {};
  SHMWARDEN_TRY(notes);
  for (const std::string& note : notes->List()) {
    const std::string leaf = LeafOfKeepNote(*notes, note, listing).value_or("");
    if (!leaf.empty()) leaves_.insert(leaf);
  }
  return {};
}

bool KeptEntries::Cover(const std::string& leaf) const {
  const auto is_kept = [&](const std::string& name) { return leaves_.contains(name); };
  return is_kept(leaf) || std::ranges::any_of(StemsOf(leaf), is_kept);
}

}  // namespace shmwarden
