#include "tracker/cli/command.h"
#include <fmt/format.h>

#include "common/base/text.h"
#include "common/kinds/object_name.h"
#include "tracker/cli/output/terminal.h"

namespace shmwarden {

std::vector<Command> AllCommands() {
  return {RunCommand(),    DuCommand(),     LsCommand(),      WhyCommand(),     CleanCommand(),
          ReapCommand(),   RulesCommand(),  KeepCommand(),    HistoryCommand(), WatchCommand(),
          StatusCommand(), DoctorCommand(), MetricsCommand(), LockCommand(),    PickCommand(),
          StageCommand(),  TrackCommand(),  SweepCommand(),   ServeCommand(),   NodeCommand(),
          StopCommand(),   EnableCommand(), DisableCommand(), ManualCommand()};
}

Option KindOption(std::string name, std::string help, Option::Count count) {
  Option option{std::move(name), "KIND", std::move(help), count};
  for (const Kind kind : AllKinds()) option.choices.emplace_back(NameOf(kind));
  return option;
}

Option LifetimeOption(std::string help) {
  return {"--lifetime", "L", std::move(help), Option::kOptional, {"creator", "job", "last-user"}};
}

Result<int> ExitAfterWait(const Error& error) {
  if (error.code.number != ETIMEDOUT) return error;
  Complain(error.message);
  return kLockBusy;
}

std::string TermOf(const Option& option) {
  const bool bare = option.positional() || option.value.empty();
  return bare ? option.name : fmt::format("{} {}", option.name, option.value);
}

std::string Synopsis(const Command& command) {
  std::string line = "shmwarden " + command.name;
  for (const Option& option : command.options) {
    if (option.hidden) continue;
    const std::string form = TermOf(option);
    line += option.count == Option::kRequired ? " " + form : fmt::format(" [{}]", form);
    if (option.count == Option::kMany) line += "...";
  }
  return command.runs_program ? line + " -- CMD..." : line;
}

}  // namespace shmwarden
