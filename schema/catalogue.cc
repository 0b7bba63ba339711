#include "schema/catalogue.h"

#include <regex.h>

#include <algorithm>
#include <optional>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/settings.h"
#include "common/sys/shm_directory.h"
#include "schema/glob.h"

namespace shmwarden {
namespace {

// Few entries get this far, and each is compiled when it first does.
bool HasNameOf(size_t index, const std::string& leaf) {
  static std::array<std::optional<regex_t>, kCatalogue.size()> compiled;
  if (!leaf.starts_with(kCatalogue[index].Start())) return false;
  if (!compiled[index]) {
    const std::string whole = Concat("^(", kCatalogue[index].pattern, ")$");
    if (regcomp(&compiled[index].emplace(), whole.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
      compiled[index].reset();
  }
  return compiled[index] && regexec(&*compiled[index], leaf.c_str(), 0, nullptr, 0) == 0;
}

// Any directory that Python or PyTorch could have chosen for that.
bool IsTemporaryDirectory(const std::string& directory) {
  const auto is_it = [&](const char* path) {
    const std::optional<std::string> real = RealPath(path);
    return real && SpellThroughShm(*real) == directory;
  };
  const auto names_it = [&](const char* name) { return is_it(settings::Setting{name}.Get()); };
  return std::ranges::any_of(std::array{"TMPDIR", "TEMP", "TMP", "TEMPDIR"}, names_it) ||
         std::ranges::any_of(std::array{"/tmp", "/var/tmp", "/usr/tmp", "/dev/shm"}, is_it);
}

bool IsPlaceOf(const CatalogueEntry& entry, const std::string& directory) {
  if (entry.place == kInShm) return directory == kInShm;
  if (entry.place == kInTemporary) return IsTemporaryDirectory(directory);
  const std::optional<std::string> glob = ResolveGlob(entry.place);
  return glob && MatchesGlob(*glob, directory);
}

}  // namespace

const CatalogueEntry* FindInCatalogue(std::string_view type, const std::string& path) {
  const std::string leaf = LeafOf(path);
  for (size_t index = 0; index < kCatalogue.size(); ++index) {
    const CatalogueEntry& entry = kCatalogue[index];
    if (entry.type == type && HasNameOf(index, leaf) && IsPlaceOf(entry, ParentOf(path)))
      return &entry;
  }
  return nullptr;
}

}  // namespace shmwarden
