#include "libclient/seen/place.h"

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/shm_directory.h"

namespace shmwarden {
namespace {

// A root of the state can also hold the user's own files, but only at its top.
bool IsState(const Run& run, const std::string& real, const std::string& spelled) {
  const std::string root = ParentOf(ParentOf(ParentOf(run.file())));
  return spelled.starts_with(Concat(kShmDirectory, "/.shmwarden-")) ||
         (IsAtOrAbove(root, real) && ParentOf(real) != root);
}

}  // namespace

std::string_view TypeOfMode(unsigned mode) {
  return S_ISREG(mode)    ? type::kFile
         : S_ISDIR(mode)  ? type::kDir
         : S_ISFIFO(mode) ? type::kFifo
         : S_ISLNK(mode)  ? type::kLink
         : S_ISSOCK(mode) ? type::kSocket
                          : "";
}

std::string_view TypeAt(const std::string& path) {
  const auto facts = StatAt(AT_FDCWD, path.c_str());
  return TypeOfMode(facts ? facts->stx_mode : 0);
}

std::optional<Place> Place::OfObject(const ObjectName& object) {
  const Result<std::string> name = NormalizeName(object.kind, object.name);
  if (!name.ok() || name->starts_with("/.shmwarden-")) return std::nullopt;
  const std::optional<std::string> path = OpsOf(object.kind).PathOf(*name);
  return Place{
      {object.kind, *name}, path ? type::kFile : NameOf(object.kind), path.value_or(*name)};
}

std::optional<Place> Place::OfPath(const Run& run, int directory, const char* name,
                                   std::string_view type) {
  const bool is_relative = *name != '/' && directory != AT_FDCWD;
  const std::string start = is_relative ? ReadLink(ProcPath(directory)).value_or("") : "";
  if (*name == '\0' || (is_relative && !start.starts_with('/'))) return std::nullopt;
  // A link or a ".." can lead from /dev/shm to files that are meant to last.
  const Result<std::string> real =
      ResolveName(Kind::kFile, is_relative ? Concat(start, '/', name) : name);
  if (!real.ok() || *real == "/") return std::nullopt;
  if (type.empty()) type = TypeAt(*real);
  Place place{{type == type::kDir ? Kind::kDir : Kind::kFile, *real}, type, SpellThroughShm(*real)};
  if (type.empty() || IsState(run, *real, place.name)) return std::nullopt;
  if (type == type::kFile && place.IsAlwaysSeen()) place.object = NameOfPath(place.name);
  return place;
}

bool Place::IsInShm() const { return has_path() && IsAtOrAbove(kShmDirectory, ParentOf(name)); }

bool Place::IsAlwaysSeen() const { return !has_path() || ParentOf(name) == kShmDirectory; }

Lookup Place::Identify() const { return OpsOf(object.kind).Identify(object.name); }

}  // namespace shmwarden
