#include "tracker/cli/keep_rules.h"

#include <algorithm>

#include "libclient/seen/place.h"
#include "tracker/cli/rule_files.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {

KeepRules KeepRules::Read() {
  const RuleFiles files = RuleFiles::Read();
  KeepRules keeps;
  keeps.are_whole_ = files.faults.empty();
  for (const RuleFiles::Entry& entry : files.entries) {
    if (entry.rule.fate == Fate::kKept) keeps.rules_.push_back(entry.rule);
  }
  return keeps;
}

bool KeepRules::Cover(const ShmEntry& entry) const {
  if (!are_whole_ || rules_.empty()) return !are_whole_;
  if (HasPath(entry.kind)) return CoverAt(PathOrName(entry.kind, entry.name));
  return std::ranges::any_of(
      rules_, [&](const Rule& rule) { return rule.Covers(NameOf(entry.kind), entry.name); });
}

// What has no type lies too deep for a path, or has just gone.
bool KeepRules::CoverAt(const std::string& path) const {
  const std::string_view its_type = TypeAt(path);
  if (its_type.empty() ||
      std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.Covers(its_type, path); }))
    return true;
  return its_type == type::kDir && std::ranges::any_of(List(path), [&](const std::string& leaf) {
           return CoverAt(path + '/' + leaf);
         });
}

}  // namespace shmwarden
