// --help, the man page and the shell completions, all from the same table.
#include "tracker/cli/manual.h"
#include <fmt/format.h>

#include <array>

#include "common/base/text.h"
#include "common/sys/settings.h"
#include "schema/codec.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

using Entry = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kPurpose =
    "removes shared memory, semaphores and lock files when their creator dies";
constexpr auto kExitStatuses = std::to_array<Entry>({
    {"0", "Success. run, lock and pick exit as their command does"},
    {"1", "Failure; why found nothing; doctor found a problem"},
    {"2", "Bad usage"},
    {"3", "run --fail-on-leak found a leak after a command that succeeded"},
    {"75", "lock got no slot in time"},
    {"126, 127", "The command cannot be run, or does not exist"},
});
constexpr size_t kHelpColumn = 24;
constexpr size_t kHelpWidth = 80;

std::string Wrapped(std::string start, std::string_view text, size_t indent) {
  size_t column = start.size();
  for (const std::string_view word : Split(text, ' ')) {
    if (column > indent && column + 1 + word.size() > kHelpWidth) {
      start += "\n" + std::string(indent, ' ');
      column = indent;
    }
    const std::string_view gap = column > indent ? " " : "";
    start += fmt::format("{}{}", gap, word);
    column += gap.size() + word.size();
  }
  return start + '\n';
}

std::string HelpItem(std::string_view term, std::string_view text, size_t column = kHelpColumn) {
  std::string start = fmt::format("  {} ", term);
  start.resize(std::max(start.size(), column), ' ');
  return Wrapped(start, text, column);
}

std::string TextOf(const Option& option) {
  if (!option.letter.empty()) return fmt::format("{}. Also {}", option.help, option.letter);
  return option.choices.empty() ? option.help
                                : fmt::format("{}: {}", option.help, Join(option.choices, ", "));
}

std::string Escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return out;
}

std::string ManPage() {
  const auto roff = [](std::string_view text) {
    return fmt::format("\\&{}\n", Escaped(text, "-\\"));
  };
  const auto item = [&](std::string_view term, std::string_view text) {
    return fmt::format(".TP\n.B\n{}{}", roff(term), roff(text));
  };
  std::string page = fmt::format(
      ".TH SHMWARDEN 1 \"\" \"shmwarden {}\"\n"
      ".ds AD l\n"
      ".ad l\n"
      ".nh\n"
      ".SH NAME\n"
      "shmwarden \\- {}\n"
      ".SH COMMANDS\n",
      kVersion, kPurpose);
  for (const Command& command : AllCommands()) {
    page += fmt::format(".SS {}\n.B\n{}.PP\n{}", command.name, roff(Synopsis(command)),
                        roff(fmt::format("{}. {}", command.summary, command.details)));
    for (const Option& option : command.options) {
      if (!option.hidden) page += item(TermOf(option), TextOf(option));
    }
  }
  page += ".SH ENVIRONMENT\n";
  for (const auto& [name, text] : settings::kForUsers) page += item(name, text);
  page += ".SH EXIT STATUS\n";
  for (const auto& [status, text] : kExitStatuses) page += item(status, text);
  return page;
}

std::string BashCompletion() {
  std::vector<std::string> names{"--help", "--version"};
  std::string values;
  std::string options;
  for (const Command& command : AllCommands()) {
    names.push_back(command.name);
    std::vector<std::string> words{"--help"};
    for (const Option& option : command.options) {
      if (option.hidden) continue;
      if (option.positional()) {
        words.insert(words.end(), option.choices.begin(), option.choices.end());
        continue;
      }
      words.push_back(option.name);
      if (option.value.empty()) continue;
      values += fmt::format("    {}:{}) words='{}' ;;\n", command.name, option.name,
                            Join(option.choices, " "));
    }
    options += fmt::format("    {}:*) words='{}' ;;\n", command.name, Join(words, " "));
  }
  return fmt::format(
      "_shmwarden() {{\n"
      "  local words=\n"
      "  [[ \" ${{COMP_WORDS[*]:0:COMP_CWORD}} \" == *' -- '* ]] && return\n"
      "  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD-1]}} in\n"
      "{}{}  esac\n"
      "  ((COMP_CWORD == 1)) && words='{}'\n"
      "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"${{COMP_WORDS[COMP_CWORD]}}\")\n"
      "}}\n"
      "complete -o default -F _shmwarden shmwarden\n",
      values, options, Join(names, " "));
}

std::string ZshCompletion() {
  const auto quoted = [](const std::string& text) {
    return fmt::format(" \\\n      \"{}\"", Escaped(text, "\"`$"));
  };
  std::string names;
  std::string cases;
  for (const Command& command : AllCommands()) {
    names += quoted(fmt::format("{}:{}", command.name, command.summary));
    cases += fmt::format("    {}) _arguments -S{}", command.name, quoted("--help[Show help]"));
    for (const Option& option : command.options) {
      if (option.hidden) continue;
      const std::string action =
          option.choices.empty() ? "_files" : fmt::format("({})", Join(option.choices, " "));
      std::string spec = option.count == Option::kMany ? "*" : "";
      if (!option.positional())
        spec += fmt::format("{}[{}]", option.name, Escaped(option.help, "[]:"));
      if (option.positional() || !option.value.empty())
        spec += fmt::format(":{}:{}", TermOf(option), action);
      cases += quoted(spec);
    }
    cases += fmt::format("{} ;;\n", command.runs_program ? quoted("*:::command:_normal") : "");
  }
  return fmt::format(
      "#compdef shmwarden\n"
      "if ((CURRENT == 2)); then\n"
      "  local -a known=({})\n"
      "  _describe command known\n"
      "else\n"
      "  shift words\n"
      "  ((CURRENT--))\n"
      "  case $words[1] in\n"
      "{}  esac\n"
      "fi\n",
      names, cases);
}

Result<int> PrintManual(const Arguments& arguments) {
  const std::string format = arguments.Get("FORMAT");
  Print(format == "man" ? ManPage() : format == "bash" ? BashCompletion() : ZshCompletion());
  return kSuccess;
}

}  // namespace

std::string Overview() {
  std::string text = fmt::format(
      "shmwarden {}.\n\n"
      "usage: shmwarden COMMAND [--help]\n"
      "       shmwarden --version\n\n"
      "Commands:\n",
      kPurpose);
  for (const Command& command : AllCommands()) text += HelpItem(command.name, command.summary, 12);
  text += "\nIs /dev/shm full? Start with `shmwarden du`.\n\nEnvironment:\n";
  for (const auto& [name, meaning] : settings::kForUsers) text += HelpItem(name, meaning);
  text += "\nExit status:\n";
  for (const auto& [status, meaning] : kExitStatuses) text += HelpItem(status, meaning, 12);
  return text;
}

std::string HelpFor(const Command& command) {
  std::string text =
      fmt::format("{}\n{}", Wrapped("usage: ", Synopsis(command), 7),
                  Wrapped("", fmt::format("{}. {}", command.summary, command.details), 0));
  if (!command.options.empty()) text += '\n';
  for (const Option& option : command.options) {
    if (!option.hidden) text += HelpItem(TermOf(option), TextOf(option));
  }
  return text;
}

Command ManualCommand() {
  return {"manual",
          "Print the man page or a shell's completions",
          "In bash, for example: source <(shmwarden manual bash)",
          {{"FORMAT", "", "What to print", Option::kRequired, {"man", "bash", "zsh"}}},
          PrintManual};
}

}  // namespace shmwarden
