#include "schema/rule.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "schema/glob.h"

namespace shmwarden {
namespace {

constexpr std::array kTypesWithPaths{type::kFile, type::kDir, type::kFifo, type::kLink,
                                     type::kSocket};

// "SOURCE,FATE,TYPE,GLOB", with the glob in base64.
std::optional<Rule> DecodeRule(std::string_view text) {
  const std::vector<std::string_view> fields = Split(text, ',');
  if (fields.size() != 4 || fields[0].size() != 1) return std::nullopt;
  const Result<Fate> fate = ParseFate(fields[1]);
  const std::optional<std::string> glob = DecodeBase64(fields[3]);
  if (!fate.ok() || !glob) return std::nullopt;
  return Rule{static_cast<Rule::Source>(fields[0][0]), *fate, std::string(fields[2]), *glob};
}

bool MatchesAtOrAbove(const Rule& rule, std::string_view its_type, std::string name) {
  for (; name != "/"; name = ParentOf(name), its_type = type::kDir) {
    if (rule.Matches(its_type, name)) return true;
  }
  return false;
}

}  // namespace

bool TypeHasPath(std::string_view type) { return std::ranges::count(kTypesWithPaths, type) > 0; }

std::vector<std::string_view> AllTypes() {
  std::vector<std::string_view> types(kTypesWithPaths.begin(), kTypesWithPaths.end());
  for (const Kind kind : AllKinds()) {
    if (!HasPath(kind)) types.push_back(NameOf(kind));
  }
  return types;
}

bool Rule::Matches(std::string_view its_type, const std::string& name) const {
  if (!TypeHasPath(its_type)) {
    // A queue's name can be written without its slash.
    const auto matches = [&](const char* text) { return fnmatch(glob.c_str(), text, 0) == 0; };
    return type == its_type && (matches(name.c_str()) || (name[0] == '/' && matches(&name[1])));
  }
  if (source == kFiles)
    return its_type != type::kDir && fnmatch(glob.c_str(), name.c_str(), FNM_PATHNAME) == 0;
  return (type.empty() || type == its_type) && MatchesGlob(glob, name);
}

bool Rule::Covers(std::string_view its_type, const std::string& name) const {
  if (fate == Fate::kLeft || Matches(its_type, name)) return true;
  if (fate != Fate::kKept || !TypeHasPath(its_type)) return false;
  // A user who names a semaphore may not think of the prefix that its file has.
  const ObjectName object = NameOfPath(name);
  if (object.kind == Kind::kSem && Matches(its_type, Concat(kShmDirectory, object.name)))
    return true;
  if (MatchesAtOrAbove(*this, type::kDir, ParentOf(name))) return true;
  // The run may have made a link on the way since the glob was resolved, or one may be its end.
  const std::string inside = glob.starts_with('/') ? ResolveGlob(glob + "/*").value_or("") : "";
  const Rule followed{source, fate, type, ParentOf(inside)};
  return !inside.empty() && followed.glob != glob && MatchesAtOrAbove(followed, its_type, name);
}

Rule RuleToLeaveAll() { return {Rule::kFlag, Fate::kLeft}; }

std::string EncodeRules(const std::vector<Rule>& rules) {
  std::string text;
  for (const Rule& rule : rules) {
    text += Concat(text.empty() ? "" : ":", static_cast<char>(rule.source), ',', NameOf(rule.fate),
                   ',', rule.type, ',', EncodeBase64(rule.glob));
  }
  return text;
}

std::vector<Rule> DecodeRules(std::string_view text) {
  std::vector<Rule> rules;
  if (text.empty()) return rules;
  for (const std::string_view part : Split(text, ':')) {
    std::optional<Rule> rule = DecodeRule(part);
    if (!rule) return {RuleToLeaveAll()};
    rules.push_back(std::move(*rule));
  }
  return rules;
}

}  // namespace shmwarden
