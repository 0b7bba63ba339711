#include "tracker/cli/run_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/sys/settings.h"
#include "common/sys/shm_directory.h"
#include "schema/glob.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/rule_files.h"

namespace shmwarden {
namespace {

void AddFlagRules(std::vector<Rule>& rules, const std::vector<std::string>& globs, Fate fate) {
  for (const std::string& given : globs) {
    const auto glob = fate == Fate::kKept ? ResolveGlobToKeep(given) : ResolveGlob(given);
    if (glob) rules.push_back({Rule::kFlag, fate, "", *glob});
  }
}

// What an outer run is to keep, an inner one keeps too.
std::vector<Rule> RulesToKeep(const Arguments& arguments) {
  std::vector<Rule> rules = DecodeRules(settings::kRules.Get());
  std::erase_if(rules, [](const Rule& rule) { return !rule.IsFlagToKeep(); });
  AddFlagRules(rules, arguments.All("--keep"), Fate::kKept);
  return rules;
}

// A pattern with no wildcard but "*" that matches at least what the part does.
std::string HintForPart(std::string_view part) {
  const size_t end = part.find_first_of("[\\");
  std::string hint = Concat(part.substr(0, end), end == std::string_view::npos ? "" : "*");
  std::ranges::replace(hint, '?', '*');
  return hint;
}

// The last part that says anything, since a link is least likely to hide that one. For --files it
// is the very last, as a program may reach those files through any link.
std::string HintFor(const Rule& rule) {
  std::vector<std::string_view> parts = Split(rule.glob, '/');
  const auto says_nothing = [](std::string_view part) {
    return HintForPart(part).find_first_not_of('*') == std::string::npos;
  };
  while (rule.source != Rule::kFiles && parts.size() > 2 && says_nothing(parts.back()))
    parts.pop_back();
  return HintForPart(parts.back());
}

}  // namespace

bool IsNative(const Arguments& arguments) {
  return arguments.Has("--native") || arguments.Has("--files");
}

Status CheckRuleFlags(const Arguments& arguments) {
  if (arguments.Has("--no-preload") && IsNative(arguments))
    return Error{kBadRequest,
                 "--native and --files need the preload library; leave out --no-preload"};
  for (const char* flag : {"--keep", "--reclaim"}) {
    for (const std::string& glob : arguments.All(flag)) {
      if (glob.empty())
        return Error{kBadRequest, fmt::format("{} needs a glob that is not empty", flag)};
      if (HasChoice(glob))
        return Error{kBadRequest,
                     fmt::format("{} {}: a glob has no {{a,b}}; give the flag once for each", flag,
                                 Quoted(glob))};
      if (ResolveGlob(glob)) continue;
      return Error{kBadRequest,
                   fmt::format("{} {} starts with a variable that is not set", flag, Quoted(glob))};
    }
  }
  return {};
}

std::vector<Rule> GatherRules(const Arguments& arguments, const std::string& tmpdir) {
  std::vector<Rule> rules = RulesToKeep(arguments);
  const RuleFiles files = RuleFiles::Read();
  for (const std::string& fault : files.faults) Complain("warning: " + fault);
  if (files.faults.empty()) {
    AddFlagRules(rules, arguments.All("--reclaim"), Fate::kWithRunOrKill);
    for (const std::string& given : arguments.All("--files")) {
      const Result<std::string> glob = ResolveName(Kind::kFile, given);
      if (glob.ok()) rules.push_back({Rule::kFiles, Fate::kWithRun, "", SpellThroughShm(*glob)});
      if (!glob.ok()) Complain("warning: ignoring --files: " + glob.error().message);
    }
    for (const RuleFiles::Entry& entry : files.entries) rules.push_back(entry.rule);
  } else {
    Complain("warning: until that is put right, nothing is reclaimed by rule");
    rules.push_back(RuleToLeaveAll());
  }
  // It matters only to a rule that keeps, and any rule at all makes each create cost more.
  if (!tmpdir.empty() && std::ranges::count(rules, Fate::kKept, &Rule::fate) > 0)
    rules.push_back({Rule::kTmpdir, Fate::kWithRun, "", EscapeGlob(SpellThroughShm(tmpdir))});
  if (files.faults.empty() && IsNative(arguments)) rules.push_back({Rule::kNative, Fate::kWithRun});
  return rules;
}

void ExportRules(const std::vector<Rule>& rules) {
  std::vector<std::string> hints{LeafOf(RealShmDirectory())};
  for (const Rule& rule : rules) {
    const bool is_elsewhere = rule.glob.starts_with('/') &&
                              !IsAtOrAbove(kShmDirectory, rule.glob) &&
                              (rule.type.empty() || TypeHasPath(rule.type));
    if (is_elsewhere && std::ranges::count(hints, HintFor(rule)) == 0)
      hints.push_back(HintFor(rule));
  }
  rules.empty() ? settings::kRules.Unset() : settings::kRules.Set(EncodeRules(rules).c_str());
  const std::string text = Join(hints, "/");
  text == "shm" ? settings::kHints.Unset() : settings::kHints.Set(text.c_str());
}

}  // namespace shmwarden
