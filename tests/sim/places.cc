#include "tests/sim/places.h"

#include <algorithm>

#include "common/kinds/kind_ops.h"
#include "tests/sim/chance.h"

namespace shmwarden::sim {
namespace {

constexpr size_t kFewestPlaces = 9;

std::vector<ObjectName> MakeSpellings(Kind kind, size_t number) {
  const KindOps& ops = OpsOf(kind);
  std::vector<ObjectName> spellings;
  // System V takes the last two, as a key and an id, and the other kinds only the first.
  for (const char* start : {"/n", "0x10", "id:"}) {
    const Result<std::string> name = NormalizeName(kind, Concat(start, number));
    if (name.ok() && (spellings.empty() || !ops.PathOf(*name))) spellings.push_back({kind, *name});
  }
  Require(!spellings.empty(), NameOf(kind), "takes none of the simulation's names");
  if (const std::optional<std::string> path = ops.PathOf(spellings[0].name)) {
    const Kind by_path = ops.traits.named_by_path ? kind : Kind::kFile;
    if (by_path != kind) spellings.push_back({by_path, *path});
    spellings.push_back({by_path, "/second-mount" + *path});
  }
  return spellings;
}

const std::vector<std::vector<ObjectName>>& AllPlaces() {
  static const auto kPlaces = [] {
    std::vector<std::vector<ObjectName>> places;
    while (places.size() < std::max(kFewestPlaces, AllKinds().size())) {
      places.push_back(MakeSpellings(AllKinds()[places.size() % AllKinds().size()], places.size()));
    }
    return places;
  }();
  return kPlaces;
}

}  // namespace

size_t CountPlaces() { return AllPlaces().size(); }

const std::vector<ObjectName>& SpellingsOf(Place place) { return AllPlaces().at(place); }

Place PlaceOf(Kind kind, const std::string& name) {
  for (Place place = 0; place < CountPlaces(); ++place) {
    for (const ObjectName& spelling : SpellingsOf(place)) {
      if (spelling.kind == kind && spelling.name == name) return place;
    }
  }
  throw Failure("the tracker made up the name " + Describe(kind, name));
}

}  // namespace shmwarden::sim
