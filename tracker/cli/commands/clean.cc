#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/object_name.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"
#include "tracker/cli/survey.h"
#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

struct Leftover {
  ShmEntry entry;
  std::string why;
  bool removed = false;
};

struct Plan {
  std::vector<Leftover> leftovers;
  size_t too_young = 0;
  size_t in_use = 0;
  size_t maybe_in_use = 0;
  size_t other_names = 0;
};

void Write(JsonWriter& json, const Leftover& leftover) {
  json.Open('{').Field("kind", NameOf(leftover.entry.kind)).Name(leftover.entry.name);
  json.Field("bytes", leftover.entry.bytes).Time("changed", leftover.entry.changed);
  json.Field("why", leftover.why).Field("removed", leftover.removed).Close('}');
}

void Consider(Plan& plan, Kind kind, const std::string& name, std::string why, SystemTime newest,
              bool is_seen = false) {
  // The tracker is given this identity, so it removes only the object that was judged here.
  std::optional<ShmEntry> entry = Examine(kind, name, is_seen);
  if (!entry || entry->uid != geteuid()) return;
  if (entry->changed > newest) {
    ++plan.too_young;
  } else if (const Use use = OpsOf(kind).ProbeUse(name); use != Use::kUnused) {
    ++(use == Use::kInUse ? plan.in_use : plan.maybe_in_use);
  } else {
    plan.leftovers.push_back({std::move(*entry), std::move(why)});
  }
}

Result<Plan> MakePlan(const std::vector<std::string>& given, SystemTime newest) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  Result<std::vector<ResourceView>> tracked = remote->Resources();
  SHMWARDEN_TRY(tracked);
  const Neighbours neighbours = AskNeighbours();
  if (!neighbours.complete) {
    return Error{kUnavailable,
                 "another container on this /dev/shm has programs and no tracker, so "
                 "what they own cannot be told; run `shmwarden sweep` in it"};
  }
  Plan plan;
  const auto is_wanted = [&](Kind kind, const std::string& name) {
    return given.empty() ? IsInShm(kind, name) && !LabelOf(kind, name).empty()
                         : MatchesAny(kind, name, given);
  };
  for (const ResourceView& resource : *tracked) {
    if (!MayClean(resource)) continue;
    if (is_wanted(resource.kind, resource.name)) {
      Consider(plan, resource.kind, resource.name,
               fmt::format("{} by process {}, which has ended",
                           resource.state == state::kKept ? "kept" : "left", resource.owner.pid),
               newest, resource.fate != Fate::kNone);
    } else {
      ++plan.other_names;
    }
  }
  tracked->insert(tracked->end(), neighbours.resources.begin(), neighbours.resources.end());
  for (const ShmEntry& entry : UntrackedEntries(*tracked)) {
    if (is_wanted(entry.kind, entry.name)) {
      Consider(plan, entry.kind, entry.name, "no owner, and open nowhere", newest);
    } else {
      plan.other_names += entry.uid == geteuid() ? 1 : 0;
    }
  }
  if (!given.empty()) plan.other_names = 0;
  std::ranges::sort(plan.leftovers, std::greater(),
                    [](const Leftover& one) { return one.entry.bytes; });
  return plan;
}

// The tracker checks each again, just before it removes it. Returns how many it refused.
Result<size_t> Remove(std::vector<Leftover>& leftovers) {
  if (leftovers.empty()) return size_t{0};
  Result<Remote> remote = Remote::Open(Remote::kAlways);
  SHMWARDEN_TRY(remote);
  size_t done = 0;
  size_t refused = 0;
  {
    Progress progress;
    for (Leftover& leftover : leftovers) {
      progress.Show(fmt::format("removing {} of {}", ++done, leftovers.size()));
      const Result<Reply> reply = remote->Ask(
          {op::Clean{{leftover.entry.kind, leftover.entry.name}, leftover.entry.identity}});
      if (!reply.ok() && IsUnanswered(reply.error())) return reply.error();
      leftover.removed = reply.ok() && reply->gone;
      if (!leftover.removed)
        leftover.why = reply.ok() ? "gone already" : "left: " + reply.error().message;
      refused += reply.ok() ? 0 : 1;
    }
  }
  SHMWARDEN_TRY(remote->Sweep());
  return refused;
}

void PrintText(const Plan& plan, bool removing) {
  using Column = TextTable::Column;
  TextTable table({{"KIND"},
                   {"NAME", Column::kShrinks},
                   {"SIZE", Column::kRight},
                   {"AGE", Column::kRight},
                   {"WHY", Column::kShrinks}});
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const auto& [entry, why, removed] : plan.leftovers) {
    table.Add({std::string(NameOf(entry.kind)), entry.name, HumanBytes(entry.bytes),
               HumanDuration(SystemNow() - entry.changed), why});
    count += removed || !removing ? 1 : 0;
    bytes += removed || !removing ? entry.bytes : 0;
  }
  const std::string total = fmt::format("{} ({})", Counted(count, "object"), HumanBytes(bytes));
  if (plan.leftovers.empty()) {
    Print("Nothing to remove.\n");
  } else {
    table.Print();
    Print(removing ? fmt::format("Removed {}.\n", total)
                   : fmt::format("Add --yes to remove {}.\nA segment that is open nowhere may "
                                 "still be waiting in a running program's queue.\n",
                                 total));
  }
  if (plan.in_use > 0) Print(fmt::format("Spared as open or mapped: {}\n", plan.in_use));
  if (plan.maybe_in_use > 0)
    Print(fmt::format("Spared since a user cannot be ruled out: {}\n", plan.maybe_in_use));
  if (plan.too_young > 0)
    Print(fmt::format("Spared as too young (see --older-than): {}\n", plan.too_young));
  if (plan.other_names > 0)
    Print(fmt::format("Spared as not temporary names (give a GLOB): {}\n", plan.other_names));
}

Result<int> Clean(const Arguments& arguments) {
  const Result<Duration> age = ParseDuration(arguments.Get("--older-than", "1h"), "--older-than");
  SHMWARDEN_TRY(age);
  Result<Plan> plan = MakePlan(arguments.All("GLOB"), SystemNow() - *age);
  SHMWARDEN_TRY(plan);
  const Result<size_t> refused = arguments.Has("--yes") ? Remove(plan->leftovers) : size_t{0};
  SHMWARDEN_TRY(refused);
  arguments.Has("--json") ? PrintJsonArray(plan->leftovers)
                          : PrintText(*plan, arguments.Has("--yes"));
  return *refused == 0 ? kSuccess : kFailure;
}

}  // namespace

Command CleanCommand() {
  return {"clean",
          "Remove leftovers that no tracker will",
          "It takes your own untracked objects in /dev/shm, and kept or left ones, that are old, "
          "have no live owner and are open or mapped nowhere. Without a GLOB it takes only the "
          "catalogue's names, which `shmwarden rules` lists. Beware that a segment that is open "
          "nowhere may still be waiting in a queue.",
          {JsonOption(),
           {"--older-than", "DURATION", "Only what has not changed for so long (1h)"},
           {"--yes", "", "Remove them. Without this it only lists them"},
           {"GLOB", "", "Names to take, in place of the catalogue's", Option::kMany}},
          Clean};
}

}  // namespace shmwarden
