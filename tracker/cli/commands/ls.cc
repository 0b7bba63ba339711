#include <fmt/format.h>
#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"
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
           (!state.empty() && row.state != state) ||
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
  TextTable table({{"KIND"},
                   {"NAME", Column::kShrinks},
                   {"SIZE", Column::kRight},
                   {"AGE", Column::kRight},
                   {"PID", Column::kRight},
                   {"ATTACHERS", Column::kOptional},
                   {"LIFETIME", Column::kOptional},
                   {"STATE"},
                   {"COMMAND", Column::kShrinks}});
  const SystemTime now = SystemNow();
  JobId orphaned = 0;
  for (const ResourceView& row : rows) {
    const bool owned = row.owner.pid != 0;
    table.Add({std::string(NameOf(row.kind)), row.name, HumanBytes(row.bytes),
               HumanDuration(now - row.registered), owned ? fmt::to_string(row.owner.pid) : "-",
               fmt::to_string(row.attachers.size()), std::string(LifetimeWord(row)), row.state,
               row.owner.command},
              row.orphaned ? Colour::kYellow : Colour::kPlain);
    if (row.orphaned) orphaned = row.job;
  }
  table.Print();
  if (orphaned == 0) return;
  Print(fmt::format("\nWorkers have outlived their main process. To end them: shmwarden reap {}\n",
                    JobText(orphaned)));
}

Result<int> ListResources(const Arguments& arguments) {
  Filter filter;
  if (arguments.Has("--kind")) filter.kind = *ParseKind(arguments.Get("--kind"));
  if (arguments.Has("--job")) {
    filter.job = ParseJobId(arguments.Get("--job")).value_or(0);
    if (filter.job == 0) return Error{kBadRequest, "--job takes a job as `shmwarden du` shows it"};
  }
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  Result<std::vector<ResourceView>> rows = remote->Resources(filter);
  SHMWARDEN_TRY(rows);
  for (ResourceView& row : AskSiblings(filter)) rows->push_back(std::move(row));
  SHMWARDEN_TRY(DropUnwanted(*rows, arguments));
  Sort(*rows, arguments.Get("--sort"));
  if (arguments.Has("--json")) {
    PrintJsonArray(*rows);
  } else if (rows->empty()) {
    Print(arguments.values.empty() ? "Nothing is tracked. `shmwarden du` also shows what is not.\n"
                                   : "Nothing that is tracked matches.\n");
  } else {
    PrintTable(*rows);
  }
  return kSuccess;
}

}  // namespace

Command LsCommand() {
  return {"ls",
          "List what is tracked, with its owner",
          "The state is owned, orphaned (its job has only workers left), kept (its owner let it "
          "stay, or the tracker is in doubt), left (a run made it, and no rule reclaims it), "
          "unowned (it has only attachers), expected (not made "
          "yet), due, or waiting (due, and still in use). `why` says more.",
          {JsonOption(),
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
