#include <fmt/format.h>

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/settings.h"
#include "schema/catalogue.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/rule_files.h"

namespace shmwarden {
namespace {

struct RuleRow {
  std::string effect;
  std::string type;
  std::string pattern;
  std::string from;
  std::string source;  // For the catalogue: what the entry was read from.
};

void Write(JsonWriter& json, const RuleRow& row) {
  json.Open('{').Field("effect", row.effect).TextOrNull("type", row.type);
  json.Field("pattern", row.pattern)
      .Field("from", row.from)
      .TextOrNull("source", row.source)
      .Close('}');
}

RuleRow RowOf(const Rule& rule, std::string from) {
  const std::string_view effect = rule.fate == Fate::kKept ? "keep" : NameOf(rule.fate);
  return {std::string(effect), rule.type, rule.glob.empty() ? "*" : rule.glob, std::move(from)};
}

RuleRow RowOf(const CatalogueEntry& entry) {
  const std::string_view place = entry.place == kInTemporary ? "$TMPDIR" : entry.place;
  return {std::string(entry.lifetime.empty() ? "label" : entry.lifetime), std::string(entry.type),
          Concat(place, '/', entry.pattern), Concat("catalogue: ", entry.label),
          std::string(entry.source)};
}

// Under a run, its flags are in force too.
void AddFlags(std::vector<RuleRow>& rows, bool native) {
  for (const Rule& rule : DecodeRules(settings::kRules.Get())) {
    if (!rule.IsFlagToKeep() && !rule.IsFlagToReclaim()) continue;
    if ((rule.source == Rule::kNative) != native) continue;
    rows.push_back(RowOf(rule, native                        ? "--native"
                               : rule.source == Rule::kFiles ? "--files"
                               : rule.fate == Fate::kKept    ? "--keep"
                                                             : "--reclaim"));
  }
}

void PrintRules(const std::vector<RuleRow>& rows, const RuleFiles& files) {
  using Column = TextTable::Column;
  TextTable table({{"EFFECT"},
                   {"TYPE", Column::kOptional},
                   {"PATTERN", Column::kShrinks},
                   {"FROM", Column::kShrinks}});
  for (const RuleRow& row : rows)
    table.Add({row.effect, row.type.empty() ? "any" : row.type, row.pattern, row.from});
  table.Print();
  Print("\nThe first match wins. Rule files:\n");
  for (const std::string& path : files.paths)
    Print(fmt::format("  {}{}\n", Printable(path), Exists(path) ? "" : " (there is none)"));
}

Result<int> ShowRules(const Arguments& arguments) {
  const RuleFiles files = RuleFiles::Read();
  for (const std::string& fault : files.faults) Complain(fault);
  if (!files.faults.empty())
    return Error{kCorrupt, "until that is put right, `run` reclaims nothing by rule"};
  std::vector<RuleRow> rows;
  AddFlags(rows, false);
  for (const RuleFiles::Entry& entry : files.entries)
    rows.push_back(RowOf(entry.rule, entry.origin));
  for (const CatalogueEntry& entry : kCatalogue) rows.push_back(RowOf(entry));
  AddFlags(rows, true);
  arguments.Has("--json") ? PrintJsonArray(rows) : PrintRules(rows, files);
  return kSuccess;
}

}  // namespace

Command RulesCommand() {
  return {"rules",
          "Show the rules for what programs make without registering it",
          "The effect is keep, the lifetime after which an object is reclaimed, or for a name that "
          "only clean and du use, label. The catalogue's patterns are regular expressions, and the "
          "others are globs. It fails if a rule file is bad, and names the line.",
          {JsonOption()},
          ShowRules};
}

}  // namespace shmwarden
