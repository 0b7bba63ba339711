#include "tracker/usage/shm_names.h"

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/shm_directory.h"
#include "schema/catalogue.h"
#include "schema/glob.h"
#include "schema/rule.h"

namespace shmwarden {
namespace {

constexpr std::string_view kSeparators = "_-.:@ ";
constexpr std::string_view kDigits = "0123456789";
constexpr size_t kShortestStem = 3;

// "frame12" keeps its word, and "a3f9" has none. Nor has "abc123", which may be hexadecimal.
std::string PatternOfPart(std::string_view part) {
  const size_t digit = part.find_first_of(kDigits);
  if (digit == std::string_view::npos) return EscapeGlob(part);
  const std::string_view word = part.substr(0, digit);
  const bool is_numbered_word = part.find_first_not_of(kDigits, digit) == std::string_view::npos &&
                                word.find_first_not_of("abcdef") != std::string_view::npos;
  return is_numbered_word ? EscapeGlob(word) + '*' : "*";
}

}  // namespace

std::string PathOrName(Kind kind, const std::string& name) {
  const std::optional<std::string> path = OpsOf(kind).PathOf(name);
  return path ? SpellThroughShm(*path) : name;
}

std::string TopLeafOf(Kind kind, const std::string& name) {
  const std::string path = HasPath(kind) ? PathOrName(kind, name) : "";
  if (path.size() <= kShmDirectory.size() || !IsAtOrAbove(kShmDirectory, path)) return "";
  return TopLevelPath(path).substr(kShmDirectory.size() + 1);
}

std::string PathInShm(std::string_view leaf) { return Concat(kShmDirectory, '/', leaf); }

std::string_view LabelOf(Kind kind, const std::string& name) {
  if (!HasPath(kind)) return "";
  const CatalogueEntry* entry =
      FindInCatalogue(kind == Kind::kDir ? type::kDir : type::kFile, PathOrName(kind, name));
  return entry != nullptr ? entry->label : "";
}

std::string PatternOf(std::string_view leaf) {
  std::string pattern;
  while (!leaf.empty()) {
    const std::string_view part = leaf.substr(0, leaf.find_first_of(kSeparators));
    pattern.append(PatternOfPart(part)).append(leaf.substr(part.size(), 1));
    leaf.remove_prefix(std::min(part.size() + 1, leaf.size()));
  }
  return pattern;
}

std::string WidePatternOf(std::string_view leaf) {
  const size_t separator = leaf.find_first_of(kSeparators, 1);
  return EscapeGlob(separator != std::string_view::npos ? leaf.substr(0, separator + 1)
                                                        : Prefix(leaf, kShortestStem)) +
         '*';
}

}  // namespace shmwarden
