#include "tracker/cli/rule_files.h"

#include <fmt/format.h>
#include <unistd.h>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"
#include "common/sys/settings.h"
#include "schema/glob.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

constexpr const char* kSystemRules = "/etc/shmwarden/rules.toml";
// The rules must fit one variable of the environment.
constexpr size_t kLongestRuleFile = size_t{32} << 10;

std::vector<std::string> PathsOfRuleFiles() {
  const std::string_view chosen = settings::kConfigHome.Get();
  const std::string_view home = settings::kHome.Get();
  if (!chosen.starts_with('/') && !home.starts_with('/')) return {kSystemRules};
  const std::string top = chosen.starts_with('/') ? std::string(chosen) : Concat(home, "/.config");
  return {top + "/shmwarden/rules.toml", kSystemRules};
}

// Nothing if there is no such file.
Result<std::optional<std::string>> ReadTrusted(const std::string& path) {
  const Fd file = Open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  const int failure = errno;
  // A home that we cannot enter, as after a change of user, has no rules of ours.
  if (!file && !StatAt(AT_FDCWD, path.c_str())) return std::optional<std::string>();
  const auto facts = file ? StatAt(file.get(), "") : std::nullopt;
  if (!facts) return SystemError("cannot read it", failure);
  if (!S_ISREG(facts->stx_mode)) return Error{kBadRequest, "it is not a regular file"};
  // In a user namespace, the system's own file seems to be a stranger's.
  const bool is_ours = facts->stx_uid == geteuid() || facts->stx_uid == 0 || path == kSystemRules;
  if (!is_ours || (facts->stx_mode & S_IWOTH) != 0) {
    return Error{kForbidden,
                 "another user can write to it; make it your own, or set "
                 "XDG_CONFIG_HOME to a directory that is"};
  }
  if (facts->stx_size > kLongestRuleFile)
    return Error{kLimit, fmt::format("it is over {}", HumanBytes(kLongestRuleFile))};
  const std::optional<std::string> text = ReadAll(file.get(), kLongestRuleFile);
  if (!text) return SystemError("cannot read it");
  return text;
}

class RuleParser {
 public:
  RuleParser(std::string path, RuleFiles& into) : path_(std::move(path)), into_(into) {}

  void Parse(std::string_view text) {
    const toml::parse_result parsed = toml::parse(text);
    if (!parsed) return Fail(parsed.error().source(), Printable(parsed.error().description()));
    for (const auto& [key, node] : parsed.table()) {
      const toml::array* rules = key == "rule" ? node.as_array() : nullptr;
      if (rules == nullptr || !(rules->empty() || rules->is_array_of_tables())) {
        Fail(key.source(),
             fmt::format("{} is not a rule; start each with [[rule]]", Quoted(key.str())));
        continue;
      }
      for (const toml::node& rule : *rules) ParseRule(*rule.as_table());
    }
  }

 private:
  std::string OriginOf(const toml::source_region& place) const {
    return fmt::format("{}:{}", Printable(path_), place.begin.line);
  }

  void Fail(const toml::source_region& place, std::string_view why) {
    into_.faults.push_back(fmt::format("{}: {}", OriginOf(place), why));
  }

  bool HasOnlyKnownKeys(const toml::table& table) {
    const std::vector<std::string> known{"keep", "reclaim", "lifetime", "type"};
    const size_t before = into_.faults.size();
    for (const auto& [key, node] : table) {
      const std::string_view text = node.value_or(std::string_view());
      if (std::ranges::count(known, key.str()) == 0) {
        Fail(key.source(),
             fmt::format("unknown key {}; use {}", Quoted(key.str()), Join(known, ", ")));
      } else if (text.empty() || text.find('\0') != std::string_view::npos) {
        Fail(node.source(), fmt::format("{} needs some text, in quotes", key.str()));
      } else if (HasChoice(text)) {
        Fail(node.source(), "a glob has no {a,b}; write a rule for each");
      }
    }
    return into_.faults.size() == before;
  }

  // Empty if the key is missing. Nothing if it has another value than those.
  std::optional<std::string> Choice(const toml::table& table, const char* key,
                                    const std::vector<std::string_view>& choices) {
    const std::string word = table[key].value_or("");
    if (word.empty() || std::ranges::count(choices, word) > 0) return word;
    Fail(table.get(key)->source(),
         fmt::format("{} is one of {}, not {}", key, Join({choices.begin(), choices.end()}, ", "),
                     Quoted(word)));
    return std::nullopt;
  }

  void ParseRule(const toml::table& table) {
    if (!HasOnlyKnownKeys(table)) return;
    const bool keeps = table.contains("keep");
    if (keeps == table.contains("reclaim"))
      return Fail(table.source(), "a rule has either keep or reclaim, with a glob");
    if (keeps && table.contains("lifetime"))
      return Fail(table.get("lifetime")->source(), "what is kept has no lifetime");
    const auto lifetime = Choice(table, "lifetime", {"job", "run", "next-create"});
    const auto type = Choice(table, "type", AllTypes());
    if (!lifetime || !type) return;
    const toml::node& node = *table.get(keeps ? "keep" : "reclaim");
    std::optional<std::string> glob = node.value<std::string>();
    if (type->empty() || TypeHasPath(*type)) {
      if (DependsOnDirectory(*glob))
        return Fail(node.source(), "a glob with a slash starts with /, ~/, **/ or a $VARIABLE");
      glob = keeps ? ResolveGlobToKeep(*glob) : ResolveGlob(*glob);
    }
    const Fate fate = keeps ? Fate::kKept : *ParseFate(lifetime->empty() ? "job" : *lifetime);
    if (glob)
      into_.entries.push_back({{Rule::kRuleFile, fate, *type, *glob}, OriginOf(table.source())});
  }

  std::string path_;
  RuleFiles& into_;
};

}  // namespace

RuleFiles RuleFiles::Read() {
  RuleFiles files{.paths = PathsOfRuleFiles()};
  for (const std::string& path : files.paths) {
    const Result<std::optional<std::string>> text = ReadTrusted(path);
    if (!text.ok()) files.faults.push_back(Concat(Printable(path), ": ", text.error().message));
    if (text.ok() && *text) RuleParser(path, files).Parse(**text);
  }
  return files;
}

}  // namespace shmwarden
