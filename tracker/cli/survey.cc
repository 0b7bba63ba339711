#include "tracker/cli/survey.h"
#include <fmt/format.h>

#include <sys/statvfs.h>

#include <algorithm>
#include <unordered_set>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "common/sys/shm_directory.h"
#include "schema/catalogue.h"
#include "schema/rule.h"
#include "schema/state_names.h"
#include "tracker/cli/remote.h"
#include "tracker/intake/own_files.h"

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

}  // namespace

FreeSpace FreeSpaceInShm() {
  struct statvfs facts {};
  statvfs(std::string(kShmDirectory).c_str(), &facts);
  return {facts.f_blocks * facts.f_frsize, facts.f_bfree * facts.f_frsize, facts.f_ffree};
}

std::string PathOrName(Kind kind, const std::string& name) {
  const std::optional<std::string> path = OpsOf(kind).PathOf(name);
  return path ? SpellThroughShm(*path) : name;
}

bool IsInShm(Kind kind, const std::string& name) {
  return HasPath(kind) && PathOrName(kind, name).starts_with(fmt::format("{}/", kShmDirectory));
}

std::string_view LabelOf(Kind kind, const std::string& name) {
  if (!HasPath(kind)) return "";
  const CatalogueEntry* entry =
      FindInCatalogue(kind == Kind::kDir ? type::kDir : type::kFile, PathOrName(kind, name));
  return entry != nullptr ? entry->label : "";
}

std::optional<ShmEntry> Examine(Kind kind, const std::string& name, bool is_seen) {
  Result<ObjectFacts> facts = is_seen ? OpsOf(kind).InspectSeen(name) : OpsOf(kind).Inspect(name);
  if (!facts.ok()) return std::nullopt;
  OpsOf(kind).AddContents(name, *facts, SIZE_MAX);
  return ShmEntry{*facts, kind, name};
}

std::optional<ShmEntry> Examine(const std::string& path) {
  const ObjectName object = NameOfPath(path);
  std::optional<ShmEntry> entry = Examine(object.kind, object.name);
  for (const Kind kind : AllKinds()) {
    if (entry || !OpsOf(kind).traits.named_by_path) continue;
    if (const Result<std::string> name = ResolveName(kind, path); name.ok())
      entry = Examine(kind, *name);
  }
  return entry;
}

std::vector<ShmEntry> UntrackedEntries(const std::vector<ResourceView>& tracked) {
  std::unordered_set<std::string> known{TopLevelPath(StatePlace::OfThisProcess().FindRoot())};
  for (const ResourceView& resource : tracked) {
    if (IsInShm(resource.kind, resource.name)) {
      known.insert(TopLevelPath(PathOrName(resource.kind, resource.name)));
    }
  }
  std::vector<ShmEntry> entries;
  for (const std::string& leaf : List(std::string(kShmDirectory))) {
    const std::string path = fmt::format("{}/{}", kShmDirectory, leaf);
    if (known.contains(path) || leaf.starts_with(".shmwarden-")) continue;
    if (std::optional<ShmEntry> entry = Examine(path)) entries.push_back(std::move(*entry));
  }
  return entries;
}

Neighbours AskNeighbours() {
  Neighbours neighbours;
  StatePlace::OfThisProcess().ForEachOtherScope(
      [&](const OwnedDir& /*root*/, const OwnedDir& scope) {
        Result<Remote> remote = Remote::OfScope(scope);
        auto resources = remote.ok() ? remote->Resources() : remote.error();
        if (resources.ok()) {
          std::ranges::move(*resources, std::back_inserter(neighbours.resources));
        } else if (!IsPartlySwept(scope) && HasRecords(scope) &&
                   (HasJournals(scope) || !scope.Has(state_file::kCleanExit))) {
          neighbours.complete = false;
        }
      });
  return neighbours;
}

std::vector<ResourceView> AskSiblings(const Filter& filter) {
  const StatePlace place = StatePlace::OfThisProcess();
  std::vector<ResourceView> rows;
  place.ForEachOtherScope([&](const OwnedDir& /*root*/, const OwnedDir& scope) {
    if (!place.SharesPidsWith(scope)) return;
    Result<Remote> remote = Remote::OfScope(scope);
    auto resources = remote.ok() ? remote->Resources(filter) : remote.error();
    if (resources.ok()) std::ranges::move(*resources, std::back_inserter(rows));
  });
  return rows;
}

}  // namespace shmwarden
