#include <fmt/format.h>
#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

void PrintTable(const std::vector<HistoryRow>& rows) {
  using Column = TextTable::Column;
  TextTable table({{"TIME"},
                   {"KIND", Column::kOptional},
                   {"NAME", Column::kShrinks},
                   {"SIZE", Column::kRight},
                   {"CAUSE"},
                   {"PID", Column::kRight},
                   {"SLURM", Column::kIfFilled},
                   {"RANK", Column::kIfFilled},
                   {"COMMAND", Column::kShrinks}});
  for (const HistoryRow& row : rows) {
    table.Add({LocalTime(row.time), std::string(NameOf(row.kind)), row.name, HumanBytes(row.bytes),
               std::string(NameOf(row.cause)),
               row.owner_pid != 0 ? fmt::to_string(row.owner_pid) : "-",
               SlurmJobCell(row.placement), RankCell(row.placement), row.owner_command});
  }
  table.Print();
}

Result<int> ShowHistory(const Arguments& arguments) {
  const Result<Duration> age = arguments.Has("--since")
                                   ? ParseDuration(arguments.Get("--since"), "--since")
                                   : Duration::max();
  SHMWARDEN_TRY(age);
  const SystemTime since = std::max(SystemNow() - *age, SystemTime());
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const auto rows = remote->History({}, since);
  SHMWARDEN_TRY(rows);
  if (arguments.Has("--json")) {
    PrintJsonArray(*rows);
  } else if (rows->empty()) {
    Print(fmt::format("Nothing has been reclaimed{}.\n",
                      since != SystemTime() ? " in that time" : ""));
  } else {
    PrintTable(*rows);
  }
  return kSuccess;
}

}  // namespace

Command HistoryCommand() {
  return {"history",
          "List what has been reclaimed, and why",
          "The last 10,000 removals are kept, oldest first.",
          {JsonOption(), {"--since", "DURATION", "Only the last so long, such as 10m or 2h"}},
          ShowHistory};
}

}  // namespace shmwarden
