#include "tracker/cli/kept_entries.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "common/sys/file_facts.h"
#include "common/sys/state_dir.h"
#include "common/sys/tree.h"
#include "schema/keep_notes.h"
#include "schema/related_names.h"
#include "tracker/machine/listing.h"

namespace shmwarden {
namespace {

struct KeptByNotes {
  std::set<std::string> leaves;
  std::set<uint64_t> inodes;
};

Status ReadKeepNotes(const OwnedDir& root, const KeepNoteNames& names, KeptByNotes& kept) {
  const Result<OwnedDir> notes = root.OpenChild(kKeepNotesDirectory);
  if (notes.Is(ENOENT)) return {};
  SHMWARDEN_TRY(notes);
  const std::string for_inodes = names.StartForInodes();
  for (const std::string& note : notes->List()) {
    if (note.starts_with(names.StartForLeaves()))
      kept.leaves.insert(notes->ReadNote(note).value_or(""));
    if (note.starts_with(for_inodes))
      kept.inodes.insert(ParseNumber<uint64_t>(note.substr(for_inodes.size())).value_or(0));
  }
  return {};
}

// The parts of a link's text that may be entries of /dev/shm, which an absolute path can reach by
// any name. To follow it could end on a file system that hangs, and a name too many is only a leak.
void AddTopNamesIn(std::string_view text, bool starts_at_top, std::vector<std::string>& names) {
  bool may_be_at_top = starts_at_top;
  for (const std::string_view part : Split(text, '/')) {
    if (part.empty() || part == ".") continue;
    if ((may_be_at_top || text.starts_with('/')) && part != "..") names.emplace_back(part);
    may_be_at_top = part == ".." || part == "shm";
  }
}

// Of that entry, or of the links in it.
std::vector<std::string> LinkTargetsOf(const std::string& leaf) {
  const Fd shm = OpenShm();
  std::vector<std::string> targets;
  const auto add = [&](int parent, const std::string& name, const struct statx& facts) {
    if (!S_ISLNK(facts.stx_mode)) return true;
    std::array<char, PATH_MAX> text;
    const ssize_t length = readlinkat(parent, name.c_str(), text.data(), text.size());
    if (length > 0)
      AddTopNamesIn({text.data(), static_cast<size_t>(length)}, parent == shm.get(), targets);
    return true;
  };
  const auto facts = PeekAt(shm.get(), leaf.c_str());
  if (facts) add(shm.get(), leaf, *facts);
  if (facts && S_ISDIR(facts->stx_mode)) WalkTree(shm.get(), leaf, false, add);
  return targets;
}

}  // namespace

Result<KeptEntries> KeptEntries::Read(const std::vector<OwnedDir>& other_roots) {
  const Fd shm = OpenShm();
  const auto top = PeekAt(shm.get(), "");
  const KeepNoteNames names(top ? InodeOf(*top).first : 0);
  KeptByNotes kept;
  for (const OwnedDir& root : other_roots) SHMWARDEN_TRY(ReadKeepNotes(root, names, kept));
  if (const Result<OwnedDir> own = StatePlace::OfThisProcess().OpenRoot(); !own.Is(ENOENT)) {
    SHMWARDEN_TRY(own);
    SHMWARDEN_TRY(ReadKeepNotes(*own, names, kept));
  }
  const Listing listing = kept.inodes.empty() ? Listing() : ListVolume(shm);
  const auto add_if_kept = [&](uint64_t inode, uint32_t entry) {
    if (kept.inodes.contains(inode)) kept.leaves.insert(listing.entries[entry].leaf);
  };
  for (const auto& [inode, entry] : listing.entry_of_inode) add_if_kept(inode, entry);
  for (const auto& [inode, entry] : listing.further_names) add_if_kept(inode, entry);
  KeptEntries entries;
  for (const std::string& leaf : kept.leaves) entries.AddWithTargets(leaf);
  return entries;
}

void KeptEntries::AddWithTargets(const std::string& leaf) {
  for (std::vector<std::string> unread{leaf}; !unread.empty();) {
    const std::string next = std::move(unread.back());
    unread.pop_back();
    if (!next.empty() && leaves_.insert(next).second)
      std::ranges::move(LinkTargetsOf(next), std::back_inserter(unread));
  }
}

bool KeptEntries::Cover(const std::string& leaf) const {
  const auto is_kept = [&](const std::string& name) { return leaves_.contains(name); };
  return is_kept(leaf) || std::ranges::any_of(SourcesOf(leaf), is_kept);
}

}  // namespace shmwarden
