#include "tracker/intake/own_files.h"

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "schema/journal_format.h"
#include "schema/state_names.h"
#include "tracker/store/database_file.h"

namespace shmwarden {
namespace {

// Far longer than a client takes to make a file.
constexpr Duration kDraftAge = 10s;

bool IsUnlocked(const OwnedDir& directory, const std::string& leaf) {
  const LockState state = directory.ProbeLock(leaf);
  return state == LockState::kFree || state == LockState::kMissing;
}

// A job's first file is held from other scopes.
bool HasNoHolderHere(const OwnedDir& jobs, const std::string& leaf) {
  return IsFirstFileName(leaf) || IsUnlocked(jobs, leaf);
}

// A journal from a newer release, or one whose lock proves nothing, keeps its scope.
bool ShowsDeath(const OwnedDir& journals, const std::string& leaf) {
  const Fd file = journals.OpenFile(leaf, O_RDONLY | O_NONBLOCK);
  const std::string start = ReadAll(file.get(), journal::kHeaderBytes).value_or("");
  if (start.size() == journal::kHeaderBytes && !IsDraftName(leaf)) {
    const auto& header = *reinterpret_cast<const journal::Header*>(start.data());
    const bool is_telling =
        header.version <= journal::kFormatVersion && (header.flags & journal::kLockShowsLife) != 0;
    if (header.magic == journal::kMagic && !is_telling) return false;
  }
  return IsUnlocked(journals, leaf);
}

}  // namespace

bool AllLocksAreFree(const StateDir& dir) {
  const auto all = [](const OwnedDir& directory, auto holds) {
    return std::ranges::all_of(directory.List(),
                               [&](const std::string& leaf) { return holds(directory, leaf); });
  };
  return IsUnlocked(dir.scope, state_file::kTrackerLock) &&
         IsUnlocked(dir.scope, state_file::kClientsLock) && all(dir.journals, ShowsDeath) &&
         all(dir.jobs, HasNoHolderHere);
}

SystemTime LastHeartbeat(const OwnedDir& scope) {
  const auto lock = scope.Stat(state_file::kTrackerLock);
  return lock ? ToSystemTime(lock->stx_mtime) : SystemTime();
}

void RemoveDrafts(const StateDir& dir, SystemTime now) {
  for (const OwnedDir* directory : {&dir.journals, &dir.jobs}) {
    for (const std::string& leaf : directory->List()) {
      const auto facts = IsDraftName(leaf) ? directory->Stat(leaf) : std::nullopt;
      if (facts && now - ToSystemTime(facts->stx_ctime) > kDraftAge &&
          directory->ProbeLock(leaf) == LockState::kFree) {
        directory->RemoveFile(leaf);
      }
    }
  }
}

void RemoveSpentLists(const OwnedDir& jobs, const Table& table, SystemTime now) {
  std::set<std::string> spent;
  for (const std::string& leaf : jobs.List()) {
    // A young one's directory may be in a journal that has yet to be read.
    const auto facts = IsMadeListName(leaf) ? jobs.Stat(leaf) : std::nullopt;
    if (facts && now - ToSystemTime(facts->stx_ctime) > kDraftAge) spent.insert(leaf);
  }
  if (spent.empty()) return;
  for (const auto& [id, resource] : table.resources()) {
    // While its run lasts, one that is to stay can get a name that a rule reclaims.
    if (resource.terms.ruling.is_listed && resource.job != nullptr &&
        (!resource.kept || !resource.job->ended))
      spent.erase(MadeListNameOf(resource.identity));
  }
  for (const std::string& leaf : spent) jobs.RemoveFile(leaf);
}

void RemoveNotes(const OwnedDir& jobs, const std::string& leaf) {
  const Result<OwnedDir> notes = jobs.OpenChild(leaf);
  if (!notes.ok()) return;
  for (const std::string& note : notes->List()) {
    if (ParseNumber<uint64_t>(note, 16)) notes->RemoveFile(note);
  }
  jobs.RemoveEmptyChild(leaf);
}

void RemoveScope(const OwnedDir& root, const StateDir& dir) {
  using namespace state_file;
  // The database first: without the journals it could lack a record that spares an object.
  RemoveDatabaseFiles(dir.scope);
  for (const OwnedDir* directory : {&dir.journals, &dir.jobs}) {
    for (const std::string& leaf : directory->List()) {
      if (IsJournalName(leaf) || IsJobFileName(leaf) || IsFirstFileName(leaf) ||
          IsDraftName(leaf) || ClientOfLossFlag(leaf) || IsMadeListName(leaf))
        directory->RemoveFile(leaf);
      if (IsNotesName(leaf)) RemoveNotes(*directory, leaf);
    }
  }
  for (const char* leaf : {kSocket, kLog, kOlderLog, kStartLock, kTrackerLock, kClientsLock,
                           kCleanExit, kSeenFrom, kPartlySwept, kChosen, kOrigin})
    dir.scope.RemoveFile(leaf);
  for (const char* leaf : {kJournals, kJobs}) dir.scope.RemoveEmptyChild(leaf);
  root.RemoveEmptyChild(LeafOf(dir.scope.path()));
}

}  // namespace shmwarden
