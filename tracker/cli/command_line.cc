// From the words on the command line to a command's exit status.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>

#include "common/base/text.h"
#include "schema/codec.h"
#include "tracker/cli/command.h"
#include "tracker/cli/manual.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

using Words = std::vector<std::string>;

Error BadUsage(const Command& command, std::string_view what) {
  return {kBadRequest, Concat(what, "\nusage: ", Synopsis(command))};
}

// The program starts after "--", or at the first word that the command has no use for. Its words
// must reach it untouched, so the parser never sees them.
Words SplitOffProgram(const Command& command, Words& words) {
  auto positionals = std::ranges::count_if(command.options, &Option::positional);
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (!word->starts_with('-') && positionals-- == 0) break;
    const auto option = std::ranges::find(command.options, *word, &Option::name);
    const bool has_value =
        option != command.options.end() && !option->positional() && !option->value.empty();
    if (has_value && word + 1 != words.end()) ++word;
  }
  Words program(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return program;
}

Status CheckWords(const Command& command, const Words& extras, const Arguments& arguments) {
  Words names;
  for (const Option& option : command.options) names.push_back(option.name);
  for (const std::string& extra : extras) {
    if (extra == "--") continue;
    return BadUsage(command, Concat(command.name, " does not take ", Quoted(extra),
                                    DidYouMean(extra.substr(0, extra.find('=')), names)));
  }
  for (const Option& option : command.options) {
    if (option.count == Option::kRequired && !arguments.Has(option.name)) {
      return BadUsage(command, Concat(command.name, " needs ", option.name));
    }
    const std::string value = arguments.Get(option.name);
    if (!arguments.Has(option.name) || option.choices.empty() ||
        std::ranges::count(option.choices, value) > 0) {
      continue;
    }
    return Error{kBadRequest, Concat(option.name, " is one of ", Join(option.choices, ", "),
                                     ", not ", Quoted(value), DidYouMean(value, option.choices))};
  }
  if (!command.runs_program || !arguments.program.empty()) return {};
  return BadUsage(command, command.name + " needs a command to run");
}

Result<int> ParseAndRun(const Command& command, Words words) {
  Arguments arguments;
  if (command.runs_program) arguments.program = SplitOffProgram(command, words);
  CLI::App parser;
  parser.allow_extras();
  for (const Option& option : command.options) {
    const bool flag = option.value.empty() && !option.positional();
    CLI::Option* added = flag ? parser.add_flag(option.name) : parser.add_option(option.name);
    if (!flag) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.count == Option::kMany && option.positional())
      added->expected(0, -1)->allow_extra_args();
  }
  try {
    std::ranges::reverse(words);
    parser.parse(words);
  } catch (const CLI::CallForHelp&) {
    Print(HelpFor(command));
    return kSuccess;
  } catch (const CLI::Error& failure) {
    return BadUsage(command, Printable(failure.what()));
  }
  for (const Option& option : command.options) {
    const Words& given = parser.get_option(option.name)->results();
    if (!given.empty()) arguments.values[option.name] = given;
  }
  SHMWARDEN_TRY(CheckWords(command, parser.remaining(), arguments));
  return command.run(arguments);
}

Result<int> Dispatch(Words words) {
  if (words.size() > 1 && words[0] == "help") words = {words[1], "--help"};
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    Print(Overview());
    return words.empty() ? kBadUsage : kSuccess;
  }
  if (words[0] == "--version") {
    Print(Concat("shmwarden ", kVersion, '\n'));
    return kSuccess;
  }
  Words names{"--version", "--help"};
  for (const Command& command : AllCommands()) {
    if (command.name == words[0]) return ParseAndRun(command, {words.begin() + 1, words.end()});
    names.push_back(command.name);
  }
  const std::string hint =
      words[0] == "list" ? "; did you mean 'ls'?" : DidYouMean(words[0], names);
  return Error{kBadRequest, Concat("unknown command ", Quoted(words[0]),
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
  Result<int> status = DispatchSafely(words);
  if (status.ok() && (fflush(stdout) != 0 || ferror(stdout) != 0)) {
    status = Error{SystemCode(EIO), "cannot write the output"};
  }
  if (status.ok()) return *status;
  Complain(status.error().message);
  return status.Is(EINVAL) ? kBadUsage : kFailure;
}

}  // namespace shmwarden
