#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/records.h"
#include "tracker/cli/tasks/clean_for_users.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {
namespace {

std::string_view Explain(SpareReason reason) {
  switch (reason) {
    case SpareReason::kInUse:
      return "as open or mapped";
    case SpareReason::kMayBeInUse:
      return "since a user cannot be ruled out";
    case SpareReason::kOwned:
      return "since an owner, a maker or its job may still need them";
    case SpareReason::kKept:
      return "as kept (their own user can give a GLOB)";
    case SpareReason::kTooYoung:
      return "as too young (see --older-than)";
    case SpareReason::kOtherName:
      return "as not temporary names (give a GLOB)";
    default:
      return geteuid() == 0 ? "as other users' (add --all-users)" : "as other users'";
  }
}

void PrintPlan(const CleanPlan& plan, const CleanRequest& request) {
  using Column = TextTable::Column;
  TextTable table({{"USER", Column::kIfFilled},
                   {"KIND"},
                   {"NAME", Column::kShrinks},
                   {"SIZE", Column::kRight},
                   {"AGE", Column::kRight},
                   {"WHY", Column::kShrinks}});
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const auto& [entry, why, removed] : plan.leftovers) {
    table.Add({request.is_for_all_users ? NameOfUser(entry.uid) : "",
               std::string(NameOf(entry.kind)), entry.name, HumanBytes(entry.bytes),
               HumanDuration(SystemNow() - entry.changed), why});
    count += removed || !request.removes ? 1 : 0;
    bytes += removed || !request.removes ? entry.bytes : 0;
  }
  const std::string total = fmt::format("{} ({})", Counted(count, "object"), HumanBytes(bytes));
  if (plan.leftovers.empty()) {
    Print(plan.spared.contains(SpareReason::kOtherUsers) ? "Nothing of your own to remove.\n"
                                                         : "Nothing to remove.\n");
  } else {
    table.Print();
    Print(request.removes
              ? fmt::format("Removed {}.\n", total)
              : fmt::format("Add --yes to remove {}.\nA segment that is open nowhere may "
                            "still be waiting in a running program's queue.\n",
                            total));
  }
  for (const auto& [reason, spared] : plan.spared) {
    Print(fmt::format("Spared {}: {} ({}), {}{}\n", Explain(reason), spared.count,
                      HumanBytes(spared.bytes), spared.count > 1 ? "such as " : "",
                      Quoted(spared.largest)));
  }
}

Result<int> Clean(const Arguments& arguments) {
  const Result<Duration> age = ParseDuration(arguments.Get("--older-than", "1h"), "--older-than");
  SHMWARDEN_TRY(age);
  const Result<bool> all_users = WantsAllUsers(arguments);
  SHMWARDEN_TRY(all_users);
  const CleanRequest request{arguments.All("GLOB"), SystemNow() - *age, arguments.Has("--yes"),
                             *all_users};
  Result<CleanPlan> plan = CleanOwn(request);
  SHMWARDEN_TRY(plan);
  const auto failures =
      *all_users ? CleanForOtherUsers(request, *plan) : std::map<uint32_t, std::string>();
  std::ranges::stable_sort(plan->leftovers, std::greater(),
                           [](const Leftover& one) { return one.entry.bytes; });
  arguments.Has("--json") ? PrintJsonArray(plan->leftovers) : PrintPlan(*plan, request);
  return ComplainOf(failures) || plan->refused > 0 ? kFailure : kSuccess;
}

}  // namespace

Command CleanCommand() {
  return {
      "clean",
      "Remove leftovers that no tracker will",
      "It takes your own objects that are old, have no live owner and are open or mapped "
      "nowhere. Without a GLOB those are the catalogue's names, which `shmwarden rules` lists, "
      "all that runs have left, and System V segments whose creators have ended. Beware that a "
      "segment that is open nowhere may still be waiting in a queue.",
      {JsonOption(),
       AllUsersOption("for every user, as that user. What they have kept stays"),
       {"--older-than", "DURATION", "Only what has not been used for so long (1h)"},
       {.name = "--yes", .help = "Remove them. Without this it only lists them", .letter = "-y"},
       {"GLOB", "", "Take only these names. For System V, start with 0x or id:", Option::kMany}},
      Clean};
}

}  // namespace shmwarden
