// From the words on the command line to a command's exit status.
#include <fmt/format.h>
#include <cstdio>

#include "common/base/text.h"
#include "schema/codec.h"
#include "tracker/cli/arguments.h"
#include "tracker/cli/command.h"
#include "tracker/cli/manual.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/program.h"

namespace shmwarden {
namespace {

using Words = std::vector<std::string>;

Result<int> ParseAndRun(const Command& command, const Words& words) {
  const Result<std::optional<Arguments>> arguments = ParseArguments(command, words);
  SHMWARDEN_TRY(arguments);
  if (*arguments) return command.run(**arguments);
  Print(HelpFor(command));
  return kSuccess;
}

Result<int> Dispatch(Words words) {
  if (words.size() > 1 && words[0] == "help") words = {words[1], "--help"};
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    Print(Overview());
    return words.empty() ? kBadUsage : kSuccess;
  }
  if (words[0] == "--version") {
    Print(fmt::format("shmwarden {}\n", kVersion));
    return kSuccess;
  }
  if (const Command hidden = ForRootCommand(); hidden.name == words[0])
    return ParseAndRun(hidden, {words.begin() + 1, words.end()});
  Words names{"--version", "--help"};
  for (const Command& command : AllCommands()) {
    if (command.name == words[0]) return ParseAndRun(command, {words.begin() + 1, words.end()});
    names.push_back(command.name);
  }
  const std::string hint =
      words[0] == "list" ? "; did you mean 'ls'?" : DidYouMean(words[0], names);
  return Error{kBadRequest, fmt::format("unknown command {}{}", Quoted(words[0]),
                                        hint.empty() ? "; `shmwarden --help` lists them" : hint)};
}

Result<int> DispatchSafely(const Words& words) {
  try {
    return Dispatch(words);
  } catch (const std::exception& failure) {
    return Error{SystemCode(EIO), failure.what()};
  }
}

}  // namespace

int RunCommandLine(const Words& words) {
  StandPreloadAside(/*from_exec_too=*/false);
  Result<int> status = DispatchSafely(words);
  if (status.ok() && (fflush(stdout) != 0 || ferror(stdout) != 0)) {
    status = Error{SystemCode(EIO), "cannot write the output"};
  }
  if (status.ok()) return *status;
  Complain(status.error().message);
  return status.Is(EINVAL) ? kBadUsage : kFailure;
}

}  // namespace shmwarden
