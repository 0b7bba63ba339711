// Patterns for paths, as rules have them. A part is matched as by fnmatch, and the part "**" stands
// for any number of parts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shmwarden {

// Makes a glob absolute, and spells it as the paths that it will meet are: with no links, and
// through /dev/shm. It may start with "~", "$VARIABLE" or "**". One with no slash but a leading one
// is a name in /dev/shm. Nothing if its variable is not set.
std::optional<std::string> ResolveGlob(std::string_view glob);
// The same, but a bare name is that name at any depth of /dev/shm, since a miss loses data.
std::optional<std::string> ResolveGlobToKeep(std::string_view glob);
// Whether it has "{a,b}", which only a shell takes for a choice.
bool HasChoice(std::string_view glob);
// Whether ResolveGlob would start from the working directory.
bool DependsOnDirectory(std::string_view glob);
// The glob that only that text matches.
std::string EscapeGlob(std::string_view text);
// The glob must have been resolved.
bool MatchesGlob(std::string_view glob, std::string_view path);

}  // namespace shmwarden
