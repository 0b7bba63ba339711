#include "libclient/seen/left_data.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/file_identity.h"
#include "common/sys/process.h"
#include "libclient/link/session.h"
#include "libclient/seen/claims.h"
#include "schema/keep_notes.h"
#include "schema/related_names.h"

namespace shmwarden {
namespace {

// A rename fails between file systems, and its caller then copies to the same name and deletes the
// source. An editor renames a file aside, and writes its name anew. A flag that another name has
// set only spares one file more.
std::atomic<bool>& ExpectsCopyAt(const Place& place) {
  static std::array<std::atomic<bool>, 8192> flags;
  return flags[Hash(place.name) % flags.size()];
}

bool ThisProgramMovesFiles() {
  const std::string_view name = program_invocation_short_name;
  return MovesFiles(name == "rsync" ? CommandIn("/proc/self") : std::string(name));
}

bool MayBeOnlyCopy(const Run& run, const Place& from, bool is_rename) {
  if (!from.IsInShm()) return is_rename;
  return ExpectsCopyAt(from) || HasKeptName(from) ||
         (NeedsRecordForMaker(from) ? MakerOnRecord : MakerByBirth)(run, from) == Maker::kStranger;
}

void Guard(const Place& place, const Ruling& guard) {
  if (const Identity identity = place.Identify().identity; identity.known())
    (void)Session().all().SendToAll(OrderToGuard(place.object, identity, guard));
}

// Nothing lists what a run has made in such a directory, so what comes in guards all of it.
void GuardDirectoryEntered(const Run& run, const Place& from, const Place& to, bool is_rename) {
  if (!to.IsInShm() || to.IsAlwaysSeen() || IsAtOrAbove(TopLevelPath(to.name), from.name)) return;
  const auto top = Place::OfPath(run, AT_FDCWD, TopLevelPath(to.name).c_str());
  if (!top || Judge(run, *top).fate != Fate::kLeft) return;
  const Ruling guard = MayBeOnlyCopy(run, from, is_rename)
                           ? Ruling{.fate = Fate::kSpared}
                           : Ruling{.fate = Fate::kLeft, .is_saved = true};
  Guard(*top, guard);
}

}  // namespace

bool MayHoldOlderData(const Run& run, const Place& place, Making making) {
  const auto is_older = [&](const std::string& path) {
    // Such a run makes no record of a new name for what is kept, so the tracker has none to go by.
    if (run.Reclaims()) return Exists(path) && IsUsersOwn(run, path);
    const auto older = Exists(path) ? Place::OfPath(run, AT_FDCWD, path.c_str()) : std::nullopt;
    return older && HoldsData(*older) && MakerByBirth(run, *older) == Maker::kStranger;
  };
  return (making.way == Making::kRenameOrLink ? is_older(place.name)
                                              : ExpectsCopyAt(place) || ThisProgramMovesFiles()) ||
         std::ranges::any_of(SourcesOf(place.name), is_older);
}

void GuardWhatMoves(const Run& run, const std::optional<Place>& from, const Place& to,
                    bool is_rename, Verdict& verdict) {
  if (from) GuardDirectoryEntered(run, *from, to, is_rename);
  if (verdict.fate != Fate::kLeft && verdict.fate != Fate::kSpared) return;
  if (!from || !MayBeOnlyCopy(run, *from, is_rename)) {
    verdict.is_saved = verdict.fate == Fate::kLeft;
    return;
  }
  verdict.fate = Fate::kSpared;
  ExpectsCopyAt(to) = true;
  if (from->IsInShm()) {
    ExpectsCopyAt(*from) = true;
  } else {
    // If a file is there, the copy will go into it, and no create will be seen.
    Guard(to, {.fate = Fate::kSpared});
  }
}

bool HasKeptName(const Place& place) {
  if (!place.IsInShm()) return false;
  const auto shm = StatAt(AT_FDCWD, Concat(kShmDirectory, "/.").c_str());
  if (!shm) return false;
  const Result<OwnedDir> root = Session()->place().OpenRoot();
  const Result<OwnedDir> notes = root.ok() ? root->OpenChild(kKeepNotesDirectory) : root.error();
  return notes.ok() &&
         notes->Has(KeepNoteNames(InodeOf(*shm).first).ForLeaf(LeafOf(TopLevelPath(place.name))));
}

}  // namespace shmwarden
