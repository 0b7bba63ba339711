// Each command describes itself. The parser, --help, the manual and the completions all read this.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace shmwarden {

enum ExitStatus : uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kBadUsage = 2,
  kLeaked = 3,
  kLockBusy = 75,
  kCannotRun = 126,
  kNoSuchCommand = 127,
};

struct Option {
  enum Count : uint8_t { kOptional, kRequired, kMany };

  std::string name;   // "--json", or for a positional argument "NAME".
  std::string value;  // What follows it. Empty for a flag.
  std::string help;
  Count count = kOptional;
  std::vector<std::string> choices = {};
  bool hidden = false;
  std::string letter = {};        // Its short form, such as "-y".
  bool replaces_program = false;  // With it, the command runs none.

  bool positional() const { return !name.starts_with('-'); }
};

struct Arguments {
  bool Has(const std::string& name) const { return values.contains(name); }
  std::string Get(const std::string& name, const std::string& otherwise = "") const {
    return Has(name) ? values.at(name).back() : otherwise;
  }
  std::vector<std::string> All(const std::string& name) const {
    return Has(name) ? values.at(name) : std::vector<std::string>();
  }

  std::map<std::string, std::vector<std::string>> values;
  std::vector<std::string> program;  // What to run, for the commands that run one.
};

struct Command {
  std::string name;
  std::string summary;
  std::string details;
  std::vector<Option> options;
  // An error with EINVAL is the user's slip, and exits with kBadUsage.
  Result<int> (*run)(const Arguments&) = nullptr;
  bool runs_program = false;
};

inline Option JsonOption() { return {"--json", "", "Print JSON"}; }
Option KindOption(std::string name, std::string help, Option::Count count = Option::kOptional);
Option LifetimeOption(std::string help);
// Turns a timeout into kLockBusy, having said why.
Result<int> ExitAfterWait(const Error& error);
// "--slots N"
std::string TermOf(const Option& option);
// "shmwarden lock [--slots N] PATH -- CMD..."
std::string Synopsis(const Command& command);

std::vector<Command> AllCommands();
int RunCommandLine(const std::vector<std::string>& words);

Command RunCommand();
Command StatusCommand();
Command LsCommand();
Command DuCommand();
Command WhyCommand();
Command HistoryCommand();
Command WatchCommand();
Command MetricsCommand();
Command DoctorCommand();
Command SweepCommand();
Command CleanCommand();
Command ReapCommand();
Command RulesCommand();
Command KeepCommand();
Command TrackCommand();
Command LockCommand();
Command PickCommand();
Command StageCommand();
Command ServeCommand();
Command NodeCommand();
Command ForRootCommand();  // It is not among AllCommands.
Command StopCommand();
Command EnableCommand();
Command DisableCommand();
Command ManualCommand();

}  // namespace shmwarden
