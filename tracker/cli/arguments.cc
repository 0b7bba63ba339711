#include "tracker/cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/base/text.h"
#include "tracker/cli/output/values.h"

namespace shmwarden {
namespace {

using Words = std::vector<std::string>;

// A negative number is a System V key, and a lone dash is a name.
bool LooksLikeOption(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<uint8_t>(word[1])) == 0;
}

std::optional<bool> ParseYesOrNo(std::string word) {
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (const auto number = ParseNumber<int64_t>(word)) return *number > 0;
  for (const char* yes : {"true", "t", "yes", "y", "on", "enable", "+"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "f", "no", "n", "off", "disable", "-"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

class Parser {
 public:
  Parser(const Command& command, const Words& words)
      : command_(command), next_(words.begin()), end_(words.end()) {}

  // It reads on after a fault, since a request for help outranks that.
  Result<std::optional<Arguments>> Parse() {
    for (bool has_options = true; next_ != end_;) {
      const std::string& word = *next_++;
      if (has_options && word == "--") {
        has_options = false;
        if (command_.runs_program) TakeProgram(next_);
      } else if (has_options && (word == "--help" || word == "-h")) {
        return std::optional<Arguments>();
      } else if (has_options && LooksLikeOption(word)) {
        TakeOption(word);
      } else {
        TakePositional(word);
      }
    }
    SkipOptionalPositional();
    CheckComplete();
    SHMWARDEN_TRY(status_);
    return std::optional(std::move(arguments_));
  }

 private:
  void TakeOption(const std::string& word) {
    const size_t equals = word.find('=');
    const auto option = std::ranges::find_if(
        command_.options, [&, typed = word.substr(0, equals)](const Option& one) {
          return one.name == typed || one.letter == typed;
        });
    if (option == command_.options.end()) return Refuse(word);
    const std::string& name = option->name;
    const bool is_joined = equals != std::string::npos;
    const std::string joined = is_joined ? word.substr(equals + 1) : "";
    if (option->value.empty()) return TakeFlag(name, is_joined ? joined : "true");
    if (is_joined ? joined.empty() : next_ == end_)
      return Fail(fmt::format("{} needs a value: {}", name, TermOf(*option)));
    arguments_.values[name].push_back(is_joined ? joined : *next_++);
  }

  // `clean --yes=false` must not be taken for a yes.
  void TakeFlag(const std::string& name, const std::string& value) {
    const std::optional<bool> is_set = ParseYesOrNo(value);
    if (!is_set) return Fail(fmt::format("{} is true or false, not {}", name, Quoted(value)));
    arguments_.values.erase(name);
    if (*is_set) arguments_.values[name] = {value};
  }

  // The program starts at the first word that the command has no use for.
  void TakePositional(const std::string& word) {
    const auto option = std::ranges::find_if(command_.options, [&](const Option& one) {
      return one.positional() && (one.count == Option::kMany || !arguments_.Has(one.name));
    });
    if (option != command_.options.end()) return arguments_.values[option->name].push_back(word);
    command_.runs_program ? TakeProgram(next_ - 1) : Refuse(word);
  }

  void TakeProgram(Words::const_iterator first) {
    arguments_.program.assign(first, end_);
    next_ = end_;
  }

  // In "[KIND] NAME", a lone word that is no kind is the name.
  void SkipOptionalPositional() {
    const auto pair =
        std::ranges::adjacent_find(command_.options, [&](const Option& one, const Option& next) {
          return one.positional() && one.count == Option::kOptional && arguments_.Has(one.name) &&
                 next.positional() && !arguments_.Has(next.name) &&
                 std::ranges::count(one.choices, arguments_.Get(one.name)) == 0;
        });
    if (pair == command_.options.end()) return;
    arguments_.values[pair[1].name] = arguments_.All(pair->name);
    arguments_.values.erase(pair->name);
  }

  void CheckComplete() {
    for (const Option& option : command_.options) {
      if (option.count == Option::kRequired && !arguments_.Has(option.name))
        Fail(fmt::format("{} needs {}", command_.name, option.name));
      if (arguments_.Has(option.name) && !option.choices.empty()) CheckChoice(option);
    }
    const auto instead = std::ranges::find_if(command_.options, [&](const Option& option) {
      return option.replaces_program && arguments_.Has(option.name);
    });
    const bool needs_program = command_.runs_program && instead == command_.options.end();
    if (needs_program && arguments_.program.empty())
      Fail(command_.name + " needs a command to run");
    if (!needs_program && !arguments_.program.empty())
      Fail(fmt::format("{} {} runs no command", command_.name, instead->name));
  }

  void CheckChoice(const Option& option) {
    const std::string value = arguments_.Get(option.name);
    if (!status_.ok() || std::ranges::count(option.choices, value) > 0) return;
    status_ = Error{kBadRequest, fmt::format("{} is one of {}, not {}{}", option.name,
                                             Join(option.choices, ", "), Quoted(value),
                                             DidYouMean(value, option.choices))};
  }

  void Refuse(const std::string& word) {
    Words names;
    for (const Option& option : command_.options) names.push_back(option.name);
    Fail(fmt::format("{} does not take {}{}", command_.name, Quoted(word),
                     DidYouMean(word.substr(0, word.find('=')), names)));
  }

  void Fail(std::string_view what) {
    if (status_.ok())
      status_ = Error{kBadRequest, fmt::format("{}\nusage: {}", what, Synopsis(command_))};
  }

  const Command& command_;
  Words::const_iterator next_;
  const Words::const_iterator end_;
  Arguments arguments_;
  Status status_;  // The first fault.
};

}  // namespace

Result<std::optional<Arguments>> ParseArguments(const Command& command, const Words& words) {
  return Parser(command, words).Parse();
}

}  // namespace shmwarden
