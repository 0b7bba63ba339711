#include "tracker/cli/output/values.h"
#include <fmt/format.h>

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"

namespace shmwarden {
namespace {

struct Unit {
  std::string_view symbol;
  Duration duration;
};
constexpr auto kUnits =
    std::to_array<Unit>({{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}});
constexpr double kLongestDuration = 4e18;
constexpr std::string_view kNumberLetters = "0123456789.";

// "5 minutes" was meant as "5m".
std::string DurationHint(std::string_view text) {
  const std::string_view number = text.substr(0, text.find_first_not_of(kNumberLetters));
  const size_t unit = text.find_first_not_of(' ', number.size());
  if (number.empty() || unit == std::string_view::npos) return "";
  const auto letter = static_cast<char>(std::tolower(static_cast<unsigned char>(text[unit])));
  const std::string guess = fmt::format("{}{}", number, letter);
  const bool known = std::string_view("dhms").find(letter) != std::string_view::npos;
  return known && guess != text ? fmt::format("; did you mean '{}'?", guess) : "";
}

}  // namespace

Result<Duration> ParseDuration(std::string_view text, std::string_view option) {
  double total = text.empty() ? -1 : 0;
  for (std::string_view rest = text; !rest.empty() && total >= 0;) {
    const size_t digits = std::min(rest.find_first_not_of(kNumberLetters), rest.size());
    const size_t end = std::min(rest.find_first_of(kNumberLetters, digits), rest.size());
    const std::string_view symbol = digits == text.size() ? "s" : rest.substr(digits, end - digits);
    const auto* unit = std::ranges::find(kUnits, symbol, &Unit::symbol);
    double count = -1;
    const bool whole =
        std::from_chars(rest.data(), rest.data() + digits, count).ptr == rest.data() + digits;
    total = !whole || count < 0 || unit == kUnits.end()
                ? -1
                : total + count * static_cast<double>(unit->duration.count());
    rest.remove_prefix(end);
  }
  if (total >= 0 && total < kLongestDuration) return Duration(static_cast<int64_t>(total));
  return Error{kBadRequest, fmt::format("{} takes a duration such as 90s, 15m, 2h or 1d, not {}{}",
                                        option, Quoted(text), DurationHint(text))};
}

Result<int32_t> ParseCount(std::string_view text, std::string_view option) {
  const auto count = ParseNumber<int32_t>(text);
  if (count && *count > 0) return *count;
  return Error{kBadRequest,
               fmt::format("{} takes a whole number above 0, not {}", option, Quoted(text))};
}

std::string HumanDuration(Duration duration) {
  for (const auto& [symbol, length] : kUnits) {
    if (duration >= length && length >= 1s) return fmt::format("{}{}", duration / length, symbol);
  }
  return "0s";
}

std::string LocalTime(SystemTime time) {
  const time_t seconds = time.time_since_epoch() / 1s;
  tm parts{};
  std::array<char, 32> text{};
  return {text.data(), strftime(text.data(), text.size(), "%F %T", localtime_r(&seconds, &parts))};
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts)
    text += fmt::format("{}{}", &part == parts.data() ? "" : separator, part);
  return text;
}

std::string DescribeProcess(int32_t pid, std::string_view command) {
  return fmt::format("process {}{}", pid,
                     command.empty() ? "" : fmt::format(" ({})", Printable(command)));
}

std::string SlurmJobCell(const Placement& placement) {
  return placement.slurm_job != 0 ? fmt::to_string(placement.slurm_job) : "";
}

std::string RankCell(const Placement& placement) {
  return placement.rank ? fmt::to_string(*placement.rank) : "";
}

std::string DescribeCause(Cause cause, int32_t cause_pid) {
  const std::string who = cause_pid != 0 ? fmt::format(", process {},", cause_pid) : "";
  switch (cause) {
    case Cause::kOwnerDied:
      return fmt::format("its owner{} ended", who);
    case Cause::kOwnerExec:
      return fmt::format("its owner{} called exec", who);
    case Cause::kJobEnded:
      return fmt::format("the last of its job{} ended", who);
    case Cause::kLastUserGone:
      return fmt::format("its last user{} left", who);
    case Cause::kCountReachedZero:
      return fmt::format("its last user{} released it", who);
    case Cause::kScopeAbandoned:
      return "its container had gone";
    case Cause::kCgroupEnded:
      return "its maker's cgroup had ended, and `shmwarden node` took it";
    default:
      return "`shmwarden clean` took it";
  }
}

std::string ShellWord(std::string_view text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, plain)) return std::string(text);
  // What is not printable needs the form with escapes, or the word would name something else.
  const bool has_escapes = Printable(text) != text;
  std::string word;
  for (const char letter : text) {
    if (letter == '\\' && has_escapes) word += letter;
    word += letter != '\'' ? std::string(1, letter) : has_escapes ? "\\'" : "'\\''";
  }
  return fmt::format("{}'{}'", has_escapes ? "$" : "", Printable(word));
}

bool MatchesAny(Kind kind, const std::string& name, const std::vector<std::string>& globs) {
  const std::string path = OpsOf(kind).PathOf(name).value_or(name);
  const std::array spellings{name, name.substr(name.rfind('/') + 1), path,
                             path.substr(path.rfind('/') + 1)};
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return std::ranges::any_of(spellings, [&](const std::string& spelling) {
      return fnmatch(glob.c_str(), spelling.c_str(), 0) == 0;
    });
  });
}

// Two letters that are swapped count as one slip.
size_t EditDistance(std::string_view one, std::string_view other) {
  std::array<std::vector<size_t>, 3> rows;
  rows.fill(std::vector<size_t>(other.size() + 1));
  for (size_t i = 0; i <= one.size(); ++i) {
    std::rotate(rows.begin(), rows.begin() + 1, rows.end());
    auto& [before, last, row] = rows;
    for (size_t j = 0; j <= other.size(); ++j) {
      row[j] = i == 0 || j == 0 ? i + j
                                : std::min({last[j] + 1, row[j - 1] + 1,
                                            last[j - 1] + (one[i - 1] == other[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return rows.back().back();
}

std::string DidYouMean(std::string_view typed, const std::vector<std::string>& known) {
  size_t best = std::clamp<size_t>(typed.size() / 3, 1, 3) + 1;
  std::string hint;
  for (const std::string& word : known) {
    const bool begins = typed.size() >= 3 && word.starts_with(typed);
    const size_t gap = std::max(word.size(), typed.size()) - std::min(word.size(), typed.size());
    const size_t distance = begins ? 1 : gap >= best ? gap : EditDistance(typed, word);
    if (distance >= best) continue;
    best = distance;
    hint = fmt::format("; did you mean {}?", Quoted(word));
  }
  return hint;
}

}  // namespace shmwarden
