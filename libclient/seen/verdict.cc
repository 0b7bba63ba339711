#include "libclient/seen/verdict.h"

#include <algorithm>

#include "common/base/text.h"
#include "libclient/link/session.h"

namespace shmwarden {
namespace {

const CatalogueEntry* FindEntry(std::string_view type, const std::string& path) {
  const Session one_at_a_time;
  return FindInCatalogue(type, path);
}

// A lock that was not made exclusively is no lock, and may be someone's way of holding others off.
bool Applies(Fate fate, Making making) {
  return fate != Fate::kAtNextCreate || making.is_exclusive;
}

// No library gets any of these names by a rename, so it is the user who has given it.
Fate FateByCatalogue(const CatalogueEntry* entry, Making making) {
  if (entry == nullptr || entry->lifetime.empty() || making.way == Making::kRenameOrLink ||
      (entry->is_never_opened && making.way == Making::kOpen)) {
    return Fate::kNone;
  }
  const Fate fate = *ParseFate(entry->lifetime);
  return Applies(fate, making) ? fate : Fate::kNone;
}

}  // namespace

Verdict Judge(const Run& run, const Place& place, Making making) {
  const CatalogueEntry* entry = place.has_path() ? FindEntry(place.type, place.name) : nullptr;
  const Verdict unclaimed{place.IsAlwaysSeen() ? Fate::kLeft : Fate::kNone, {}, entry};
  for (const Rule& rule : run.rules()) {
    if (rule.source == Rule::kNative || rule.source == Rule::kTmpdir) continue;
    if (!rule.Covers(place.type, place.name) || !Applies(rule.fate, making)) continue;
    return rule.fate == Fate::kLeft ? unclaimed : Verdict{rule.fate, rule.source, entry};
  }
  if (const Fate fate = FateByCatalogue(entry, making); fate != Fate::kNone)
    return {fate, {}, entry};
  const bool is_native = std::ranges::count(run.rules(), Rule::kNative, &Rule::source) > 0;
  return is_native && place.IsAlwaysSeen() ? Verdict{Fate::kWithRun, Rule::kNative, entry}
                                           : unclaimed;
}

bool ReclaimsDirectory(const Run& run, const std::string& path) {
  return std::ranges::any_of(run.rules(), [&](const Rule& rule) {
    const bool has_glob = rule.source == Rule::kFlag || rule.source == Rule::kRuleFile;
    return has_glob && !Stays(rule.fate) && rule.Matches(type::kDir, path);
  });
}

bool WouldHoldKept(const Run& run, const std::string& from, const std::string& to) {
  std::vector<Rule> keeps = run.rules();
  std::erase_if(keeps, [](const Rule& rule) { return rule.fate != Fate::kKept; });
  for (std::vector<std::string> unread(keeps.empty() ? 0 : 1); !unread.empty();) {
    const std::string inner = std::move(unread.back());
    unread.pop_back();
    for (const std::string& leaf : List(from + inner)) {
      const std::string path = Concat(inner, '/', leaf);
      const std::string_view its_type = TypeAt(from + path);
      const auto keeps_it = [&](const Rule& rule) { return rule.Matches(its_type, to + path); };
      if (!its_type.empty() && std::ranges::any_of(keeps, keeps_it)) return true;
      if (its_type == type::kDir) unread.push_back(path);
    }
  }
  return false;
}

bool IsInUnlistedDirectory(const Run& run, const Place& place) {
  for (std::string above = ParentOf(place.name); above != "/"; above = ParentOf(above)) {
    const auto is_tmpdir = [&](const Rule& rule) {
      return rule.source == Rule::kTmpdir && rule.Matches(type::kDir, above);
    };
    if (std::ranges::any_of(run.rules(), is_tmpdir) || FindEntry(type::kDir, above) != nullptr)
      return true;
  }
  return false;
}

}  // namespace shmwarden
