// What the commands print with.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/json_writer.h"
#include "schema/views.h"

namespace shmwarden {

enum class Colour : uint8_t { kPlain, kBold, kRed, kGreen, kYellow };

void Print(std::string_view text);
// "shmwarden: MESSAGE", on stderr.
void Complain(std::string_view message);
// Only on a terminal, and without NO_COLOR.
std::string Coloured(std::string_view text, Colour colour);
// `full` and `part` are fractions of the width.
std::string Bar(double full, double part);

template <typename Row>
void PrintJsonArray(const std::vector<Row>& rows) {
  Print("[");
  for (const Row& row : rows) {
    std::string line = &row == rows.data() ? "\n" : ",\n";
    JsonWriter json(line);
    Write(json, row);
    Print(line);
  }
  Print(rows.empty() ? "]\n" : "\n]\n");
}

// On a terminal it is cut to fit. Every cell is escaped.
class TextTable {
 public:
  struct Column {
    enum Style : uint8_t {
      kLeft,
      kRight,
      kShrinks,
      kOptional,  // It is left out where the terminal is narrow.
      kIfFilled,  // It is left out if all its cells are empty.
    };
    std::string title;
    Style style = kLeft;
  };

  explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}
  void Add(std::vector<std::string> cells, Colour colour = Colour::kPlain);
  void Print() const;

 private:
  std::vector<size_t> Widths() const;
  void PrintRow(const std::vector<std::string>& cells, Colour colour,
                const std::vector<size_t>& widths) const;

  std::vector<Column> columns_;
  std::vector<std::pair<std::vector<std::string>, Colour>> rows_;
};

// One line on stderr that is written over, if that is a terminal and the work takes a while.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Show(std::string_view text);

 private:
  SteadyTime next_at_;
  bool shown_ = false;
};

}  // namespace shmwarden
