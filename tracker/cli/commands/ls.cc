#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/advice.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/records.h"
#include "tracker/cli/survey.h"

namespace shmwarden {
namespace {

Status DropUnwanted(std::vector<ResourceView>& rows, const Arguments& arguments) {
  const Result<int32_t> pid =
      arguments.Has("--pid") ? ParseCount(arguments.Get("--pid"), "--pid") : 0;
  SHMWARDEN_TRY(pid);
  const std::string state = arguments.Get("--state");
  const std::vector<std::string> globs = arguments.All("GLOB");
  std::erase_if(rows, [&](const ResourceView& row) {
    return (*pid != 0 && row.owner.pid != *pid && std::ranges::count(row.attachers, *pid) == 0) ||
           (!state.empty() && row.shown_state() != state) ||
           (!globs.empty() && !MatchesAny(row.kind, row.name, globs));
  });
  return {};
}

void Sort(std::vector<ResourceView>& rows, const std::string& key) {
  if (key == "size") std::ranges::stable_sort(rows, std::greater(), &ResourceView::bytes);
  if (key == "age") std::ranges::stable_sort(rows, {}, &ResourceView::registered);
  if (key == "name") std::ranges::stable_sort(rows, {}, &ResourceView::name);
  if (key == "pid")
    std::ranges::stable_sort(rows, {}, [](const auto& row) { return row.owner.pid; });
}

std::string_view LifetimeWord(const ResourceView& row) {
  if (row.owner.pid == 0 || row.fate == Fate::kLeft || row.fate == Fate::kSpared) return "-";
  if (row.fate == Fate::kWithRunOrKill) return NameOf(Fate::kWithRun);
  return row.fate == Fate::kNone || row.fate == Fate::kKept ? NameOf(row.lifetime)
                                                            : NameOf(row.fate);
}

void PrintTable(const std::vector<ResourceView>& rows) {
  using Column = TextTable::Column;
  TextTable table({{"USER", Column::kIfFilled},
                   {"KIND"},
                   {"NAME", Column::kShrinks},
                   {"SIZE", Column::kRight},
                   {"AGE", Column::kRight},
                   {"PID", Column::kRight},
                   {"SLURM", Column::kIfFilled},
                   {"RANK", Column::kIfFilled},
                   {"ATTACHERS", Column::kOptional},
                   {"LIFETIME", Column::kOptional},
                   {"STATE"},
                   {"COMMAND", Column::kShrinks}});
  const SystemTime now = SystemNow();
  const ResourceView* stranded = nullptr;
  for (const ResourceView& row : rows) {
    const bool owned = row.owner.pid != 0;
    const bool is_stranded = row.orphaned && !row.detached;
    table.Add({row.uid ? NameOfUser(*row.uid) : "", std::string(NameOf(row.kind)), row.name,
               HumanBytes(row.bytes), HumanDuration(now - row.registered),
               owned ? fmt::to_string(row.owner.pid) : "-", SlurmJobCell(row.owner.placement),
               RankCell(row.owner.placement), fmt::to_string(row.attachers.size()),
               std::string(LifetimeWord(row)), std::string(row.shown_state()), row.owner.command},
              is_stranded ? Colour::kYellow : Colour::kPlain);
    if (is_stranded) stranded = &row;
  }
  table.Print();
  if (stranded == nullptr) return;
  Print(
      fmt::format("\nWorkers have outlived their main process. To end them: {}\n",
                  CommandFor(stranded->uid.value_or(geteuid()), "reap " + JobText(stranded->job))));
}

Result<std::vector<ResourceView>> ListOwn(const Filter& filter) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  Result<std::vector<ResourceView>> rows = remote->Resources(filter);
  SHMWARDEN_TRY(rows);
  Neighbours neighbours = AskNeighbours({.list = {filter}, .only_siblings = true});
  std::ranges::move(neighbours.siblings, std::back_inserter(*rows));
  return rows;
}

Result<std::vector<ResourceView>> ListAllUsers(const Filter& filter, bool& has_failed) {
  Result<std::vector<UserRecords>> users = GatherAllRecords({.with_containers = false});
  SHMWARDEN_TRY(users);
  has_failed = ComplainOf(FailuresIn(*users));
  std::vector<ResourceView> rows;
  for (UserRecords& user : *users) {
    for (ResourceView& row : user.resources) {
      if ((filter.kind != Kind::kNone && row.kind != filter.kind) ||
          (filter.job != 0 && row.job != filter.job))
        continue;
      rows.emplace_back(std::move(row)).uid = user.uid;
    }
  }
  return rows;
}

Result<int> ListResources(const Arguments& arguments) {
  Filter filter;
  if (arguments.Has("--kind")) filter.kind = *ParseKind(arguments.Get("--kind"));
  if (arguments.Has("--job")) {
    filter.job = ParseJobId(arguments.Get("--job")).value_or(0);
    if (filter.job == 0) return Error{kBadRequest, "--job takes a job as `shmwarden du` shows it"};
  }
  const Result<bool> all_users = WantsAllUsers(arguments);
  SHMWARDEN_TRY(all_users);
  bool has_failed = false;
  Result<std::vector<ResourceView>> rows =
      *all_users ? ListAllUsers(filter, has_failed) : ListOwn(filter);
  SHMWARDEN_TRY(rows);
  SHMWARDEN_TRY(DropUnwanted(*rows, arguments));
  Sort(*rows, arguments.Get("--sort"));
  if (arguments.Has("--json")) {
    PrintJsonArray(*rows);
  } else if (rows->empty()) {
    Print(arguments.values.size() == (*all_users ? 1 : 0)
              ? "Nothing is tracked. `shmwarden du` also shows what is not.\n"
              : "Nothing that is tracked matches.\n");
  } else {
    PrintTable(*rows);
  }
  return has_failed ? kFailure : kSuccess;
}

}  // namespace

Command LsCommand() {
  return {"ls",
          "List what is tracked, with its owner",
          "The state is owned, orphaned (its job has only workers left), detached (the same, after "
          "its main process left with status 0, as a daemon's does), kept (its owner let it "
          "stay, or the tracker is in doubt), left (a run made it, and no rule reclaims it), "
          "unowned (it has only attachers), expected (not made "
          "yet), due, or waiting (due, and still in use). `why` says more.",
          {JsonOption(),
           AllUsersOption("what every user's tracker has"),
           KindOption("--kind", "Only this kind"),
           {"--state",
            "STATE",
            "Only this state",
            Option::kOptional,
            {state::kAll.begin(), state::kAll.end()}},
           {"--pid", "PID", "Only what this process owns or is attached to"},
           {"--job", "JOB", "Only what this job owns"},
           {"--sort",
            "KEY",
            "Largest, oldest or lowest first",
            Option::kOptional,
            {"size", "age", "name", "pid"}},
           {"GLOB", "", "Only names that match", Option::kMany}},
          ListResources};
}

}  // namespace shmwarden
