#include "tracker/cli/survey.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "common/sys/environment.h"
#include "common/sys/file_facts.h"
#include "common/sys/settings.h"
#include "libclient/link/own_processes.h"
#include "schema/keep_notes.h"
#include "schema/state_names.h"
#include "tracker/cli/remote.h"
#include "tracker/intake/own_files.h"
#include "tracker/machine/process_search.h"

namespace shmwarden {
namespace {

// A sweep hands our own tracker all that such a scope knows.
bool IsPartlySwept(const OwnedDir& scope) {
  Result<OwnedDir> copy =
      scope.Has(state_file::kPartlySwept) ? scope.Duplicate() : Error{kNotFound};
  if (!copy.ok()) return false;
  const Result<StateDir> dir = StateDir::Complete(std::move(*copy), Fd());
  return dir.ok() && AllLocksAreFree(*dir);
}

// As that process sees it, or "".
std::string StateRootOf(const std::string& directory) {
  if (IsDetachedTracker(directory)) {
    const std::string words = ReadFile(directory + "/cmdline").value_or("");
    const auto split = Split(words, '\0');
    return split.size() > 3 && split[3].starts_with('/')
               ? Concat(directory, "/root", ParentOf(split[3]))
               : "";
  }
  const std::string chosen(VariableIn(EnvironmentIn(directory), settings::kDir.name));
  return chosen.empty()
             ? ""
             : TidyPath(Concat(directory, chosen.starts_with('/') ? "/root/" : "/cwd/", chosen));
}

std::optional<std::string> StateRootOnOurShm(const Listed& process, Pulse& /*pulse*/) {
  const std::string path =
      UserOfProcess(process.directory) == geteuid() ? StateRootOf(process.directory) : "";
  const bool is_on_ours =
      !path.empty() &&
      IsSameInode(PeekAt(AT_FDCWD, "/dev/shm/."),
                  PeekAt(AT_FDCWD, (process.directory + "/root/dev/shm/.").c_str()));
  return is_on_ours ? std::optional(path) : std::nullopt;
}

// Clears `is_complete` if it may have missed one.
std::vector<OwnedDir> FindOtherRoots(const StatePlace& place, bool& is_complete) {
  const Result<OwnedDir> own = place.OpenRoot();
  std::vector<OwnedDir> roots;
  const auto is_new = [&](const OwnedDir& root) {
    return !(own.ok() && root.IsSameAs(*own)) &&
           std::ranges::none_of(roots, [&](const OwnedDir& one) { return root.IsSameAs(one); });
  };
  auto outcome = ProcessSearch<std::string>(StateRootOnOurShm).Finish();
  is_complete &= outcome.stuck.empty();
  for (const std::string& path : outcome.findings) {
    Result<OwnedDir> root = OwnedDir::Open(path);
    if (root.ok() && is_new(*root)) roots.push_back(std::move(*root));
  }
  return roots;
}

// Says whether its tracker has answered.
bool AskScope(const OwnedDir& scope, const op::ListResources& list, bool is_sibling,
              Neighbours& neighbours) {
  Result<Remote> remote = Remote::OfScope(scope);
  auto resources = remote.ok() ? remote->Resources(list.filter, list.brief) : remote.error();
  if (!resources.ok()) return false;
  std::ranges::move(
      *resources, std::back_inserter(is_sibling ? neighbours.siblings : neighbours.in_containers));
  if (auto jobs = is_sibling ? remote->Jobs() : Error{}; jobs.ok())
    std::ranges::move(*jobs, std::back_inserter(neighbours.siblings_jobs));
  return true;
}

}  // namespace

std::optional<ShmEntry> Examine(Kind kind, const std::string& name, bool is_seen) {
  Result<ObjectFacts> facts = is_seen ? OpsOf(kind).InspectSeen(name) : OpsOf(kind).Inspect(name);
  if (!facts.ok()) return std::nullopt;
  OpsOf(kind).AddContents(name, *facts, SIZE_MAX);
  return ShmEntry{*facts, kind, name};
}

std::optional<ShmEntry> Examine(const std::string& path, bool is_seen) {
  const ObjectName object = NameOfPath(path);
  std::optional<ShmEntry> entry = Examine(object.kind, object.name);
  for (const Kind kind : AllKinds()) {
    if (entry || !OpsOf(kind).traits.named_by_path) continue;
    if (const Result<std::string> name = ResolveName(kind, path); name.ok())
      entry = Examine(kind, *name, is_seen);
  }
  return entry;
}

Neighbours AskNeighbours(const NeighbourQuery& query) {
  const StatePlace place = StatePlace::OfThisProcess();
  Neighbours neighbours;
  const auto has_answered = [&](const OwnedDir& scope) {
    const bool is_sibling = place.SharesPidsWith(scope);
    return (query.only_siblings && !is_sibling) ||
           AskScope(scope, query.list, is_sibling, neighbours);
  };
  place.ForEachOtherScope([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    if (!has_answered(scope) && !IsPartlySwept(scope) && HasRecords(scope) &&
        (HasJournals(scope) || !scope.Has(state_file::kCleanExit))) {
      neighbours.complete = false;
    }
  });
  if (query.in_every_root) neighbours.other_roots = FindOtherRoots(place, neighbours.complete);
  for (const OwnedDir& root : neighbours.other_roots) {
    for (const std::string& leaf : root.List()) {
      if (leaf == kKeepNotesDirectory) continue;
      const Result<OwnedDir> scope = root.OpenChild(leaf);
      // No sweep of ours reaches there, so even a clean exit may have left records that we lack.
      if (scope.ok() && !has_answered(*scope) && HasRecords(*scope)) neighbours.complete = false;
    }
  }
  return neighbours;
}

Status CheckComplete(const Neighbours& neighbours) {
  if (neighbours.complete) return {};
  return Error{
      kUnavailable,
      "another container or SHMWARDEN_DIR on this /dev/shm has programs and no tracker, so "
      "what they own cannot be told; run `shmwarden sweep` in it"};
}

}  // namespace shmwarden
