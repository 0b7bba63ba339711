#include "schema/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "common/base/places.h"
#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/settings.h"
#include "common/sys/shm_directory.h"

namespace shmwarden {
namespace {

constexpr std::string_view kWildcards = "*?[\\";
constexpr std::string_view kAnyParts = "**";

using Parts = std::span<const std::string_view>;

// Who writes "m[1].pt" may well mean the file of that very name.
bool MatchesPart(std::string_view glob, std::string_view part) {
  return glob == part || fnmatch(std::string(glob).c_str(), std::string(part).c_str(), 0) == 0;
}

// Where a part fails to match, the last "**" takes one more. So no glob needs much time.
bool MatchesParts(Parts glob, Parts path) {
  size_t at = 0;
  size_t next = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  while (next < path.size()) {
    if (at < glob.size() && glob[at] == kAnyParts) {
      retry = {++at, next};
    } else if (at < glob.size() && MatchesPart(glob[at], path[next])) {
      ++at;
      ++next;
    } else if (retry) {
      at = retry->first;
      next = ++retry->second;
    } else {
      return false;
    }
  }
  return at == glob.size();
}

// The directory that the glob starts from, which is plain text, and takes that off the glob.
std::optional<std::string> TakeStart(std::string_view& glob) {
  const std::string_view first = glob.substr(0, glob.find('/'));
  if (first == "~" || first.starts_with('$')) {
    std::string name(first == "~" ? settings::kHome.name : first.substr(1));
    if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
    std::string value = settings::Setting{name.c_str()}.Get();
    if (value.empty() && name == settings::kTemporary.name) value = "/tmp";
    glob.remove_prefix(first.size());
    if (value.empty()) return std::nullopt;
    return value.starts_with('/') ? value : Concat(RealPath(".").value_or(""), '/', value);
  }
  if (glob.find('/', 1) == std::string_view::npos) return std::string(kShmDirectory);
  return first.empty() || first == kAnyParts ? "/" : RealPath(".");
}

}  // namespace

bool DependsOnDirectory(std::string_view glob) {
  while (glob.size() > 1 && glob.ends_with('/')) glob.remove_suffix(1);
  const std::string_view first = glob.substr(0, glob.find('/'));
  return first != glob && !first.empty() && first != "~" && first != kAnyParts &&
         !first.starts_with('$');
}

std::string EscapeGlob(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (kWildcards.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::optional<std::string> ResolveGlob(std::string_view glob) {
  while (glob.size() > 1 && glob.ends_with('/')) glob.remove_suffix(1);
  std::optional<std::string> plain = TakeStart(glob);
  if (!plain) return std::nullopt;
  std::vector<std::string_view> parts = Split(glob, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  // The last part is the object itself, which may be a link.
  size_t taken = 0;
  for (plain = RealPath(*plain).value_or(TidyPath(*plain)); taken + 1 < parts.size(); ++taken) {
    if (parts[taken].find_first_of(kWildcards) != std::string_view::npos) break;
    const std::string longer = TidyPath(Concat(*plain, '/', parts[taken]));
    plain = RealPath(longer).value_or(longer);
  }
  std::string resolved = *plain == "/" ? "" : EscapeGlob(SpellThroughShm(*plain));
  for (const std::string_view part : Parts(parts).subspan(taken)) resolved += Concat('/', part);
  return resolved;
}

std::optional<std::string> ResolveGlobToKeep(std::string_view glob) {
  const bool is_bare =
      glob.find('/') == std::string_view::npos && glob != "~" && !glob.starts_with('$');
  return is_bare ? Concat(kShmDirectory, '/', kAnyParts, '/', glob) : ResolveGlob(glob);
}

bool HasChoice(std::string_view glob) {
  return fnmatch("*{*,*}*", std::string(glob).c_str(), 0) == 0;
}

bool MatchesGlob(std::string_view glob, std::string_view path) {
  std::vector<std::string_view> parts = Split(glob, '/');
  // At the end it stands for all that is inside, and not for the directory itself.
  if (parts.back() == kAnyParts) parts.emplace_back("*");
  return MatchesParts(parts, Split(path, '/'));
}

}  // namespace shmwarden
