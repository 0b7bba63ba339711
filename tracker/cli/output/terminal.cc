#include "tracker/cli/output/terminal.h"
#include <fmt/format.h>

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cwchar>
#include <numeric>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kComfortableWidth = 18;
constexpr size_t kNarrowestWidth = 6;
constexpr double kBarWidth = 16;
constexpr Duration kProgressPeriod = 200ms;

bool SpeaksUtf8() {
  static const bool kUtf8 =
      setlocale(LC_CTYPE, "") != nullptr && std::string_view(nl_langinfo(CODESET)) == "UTF-8";
  return kUtf8;
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : SIZE_MAX;
}

// The longest start of `text` that fits in `most` columns, and its width.
std::pair<std::string_view, size_t> Fit(std::string_view text, size_t most = SIZE_MAX) {
  size_t used = 0;
  size_t width = 0;
  while (used < text.size()) {
    const size_t length = std::max<size_t>(CharacterLength(text.substr(used)), 1);
    wchar_t letter = L' ';
    std::mbstate_t state{};
    if (length > 1 && SpeaksUtf8()) (void)std::mbrtowc(&letter, &text[used], length, &state);
    const auto columns = static_cast<size_t>(length > 1 ? std::abs(wcwidth(letter)) : 1);
    if (width + columns > most) break;
    width += columns;
    used += length;
  }
  return {text.substr(0, used), width};
}

void PrintError(std::string_view text) { (void)fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void Print(std::string_view text) { (void)fwrite(text.data(), 1, text.size(), stdout); }

void Complain(std::string_view message) {
  (void)fflush(stdout);
  PrintError(fmt::format("shmwarden: {}\n", message));
}

std::string Coloured(std::string_view text, Colour colour) {
  static const bool kWanted =
      isatty(STDOUT_FILENO) != 0 && !settings::kNoColor.IsSet() && !settings::kTerminal.Is("dumb");
  constexpr std::array kCodes{0, 1, 31, 32, 33};
  if (!kWanted || colour == Colour::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(colour)), text);
}

std::string Bar(double full, double part) {
  const auto cells = [](double share) { return std::lround(std::min(share, 1.0) * kBarWidth); };
  std::string bar;
  for (int64_t cell = 0; cell < cells(std::max(full, part)); ++cell) {
    bar += cell < cells(full) ? (SpeaksUtf8() ? "█" : "#") : (SpeaksUtf8() ? "░" : ".");
  }
  return bar;
}

void TextTable::Add(std::vector<std::string> cells, Colour colour) {
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.emplace_back(std::move(cells), colour);
}

std::vector<size_t> TextTable::Widths() const {
  std::vector<size_t> widths;
  for (const Column& column : columns_) {
    size_t width = 0;
    for (const auto& row : rows_) width = std::max(width, Fit(row.first[widths.size()]).second);
    widths.push_back(
        width == 0 && column.style == Column::kIfFilled ? 0 : std::max(width, column.title.size()));
  }
  const size_t room = TerminalWidth();
  const auto too_wide = [&] {
    const auto shown = static_cast<size_t>(std::ranges::count_if(widths, std::identity()));
    return std::accumulate(widths.begin(), widths.end(), kGap * (shown - 1)) > room;
  };
  const auto shrink_to = [&](size_t least, bool any_column) {
    while (too_wide()) {
      size_t* widest = &least;
      for (size_t index = 0; index < widths.size(); ++index) {
        const bool may = any_column || columns_[index].style == Column::kShrinks;
        if (may && widths[index] > *widest) widest = &widths[index];
      }
      if (widest == &least) return;
      --*widest;
    }
  };
  shrink_to(kComfortableWidth, false);
  for (size_t index = widths.size(); index-- > 0 && too_wide();) {
    if (columns_[index].style == Column::kOptional) widths[index] = 0;
  }
  shrink_to(kNarrowestWidth, false);
  shrink_to(2, true);
  return widths;
}

void TextTable::PrintRow(const std::vector<std::string>& cells, Colour colour,
                         const std::vector<size_t>& widths) const {
  std::string line;
  for (size_t index = 0; index < cells.size(); ++index) {
    if (widths[index] == 0) continue;
    std::string cell = cells[index];
    if (Fit(cell).second > widths[index]) {
      cell = fmt::format("{}{}", Fit(cell, widths[index] - 1).first, SpeaksUtf8() ? "…" : "~");
    }
    const std::string padding(widths[index] - Fit(cell).second, ' ');
    line += columns_[index].style == Column::kRight ? padding + cell : cell + padding;
    line.append(kGap, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  shmwarden::Print(Coloured(line, colour) + '\n');
}

void TextTable::Print() const {
  const std::vector<size_t> widths = Widths();
  std::vector<std::string> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back(column.title);
  PrintRow(titles, Colour::kBold, widths);
  for (const auto& [cells, colour] : rows_) PrintRow(cells, colour, widths);
}

Progress::Progress()
    : next_at_(isatty(STDERR_FILENO) != 0 ? SteadyNow() + kProgressPeriod : kNever) {}

Progress::~Progress() {
  if (shown_) PrintError("\r\x1b[K");
}

void Progress::Show(std::string_view text) {
  if (SteadyNow() < next_at_) return;
  next_at_ = SteadyNow() + kProgressPeriod;
  shown_ = true;
  PrintError(fmt::format("\r\x1b[K{}", text));
}

}  // namespace shmwarden
