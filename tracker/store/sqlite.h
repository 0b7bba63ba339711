// SQLite's handles as values that free themselves.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace shmwarden {

struct Blob {
  std::string_view bytes;
};

// The value for ":name" in a statement. It refers to the value, so it is made within the call.
template <typename Value>
struct Parameter {
  const char* name;
  const Value& value;
};

template <typename Value>
Parameter<Value> With(const char* name, const Value& value) {
  return {name, value};
}

class Statement {
 public:
  Statement() = default;
  explicit Statement(sqlite3_stmt* statement) : statement_(statement) {}

  // Calls `each_row` with this statement at each row of the result. Every parameter must be given.
  template <typename... Values>
  Status Query(const std::invocable<Statement&> auto& each_row, const Parameter<Values>&... given) {
    SHMWARDEN_CHECK(sizeof...(given) == CountParameters());
    [[maybe_unused]] int guess = 0;
    (Bind(FindParameter(given.name, ++guess), given.value), ...);
    while (Step()) each_row(*this);
    return Finish();
  }

  template <typename... Values>
  Status Run(const Parameter<Values>&... given) {
    return Query([](Statement&) {}, given...);
  }

  // That column of the current row.
  template <typename T>
  T Get(std::string_view column) {
    const int index = FindColumn(column);
    if constexpr (std::same_as<T, std::string>) {
      return BytesAt(index);
    } else if constexpr (std::same_as<T, SystemTime>) {
      return SystemTime(Duration(IntegerAt(index)));
    } else {
      return static_cast<T>(IntegerAt(index));
    }
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  // Names mostly come in the statement's own order, so these two try the next one first.
  int FindParameter(const char* name, int guess) const;
  int FindColumn(std::string_view name);
  size_t CountParameters() const;

  void Bind(int index, std::integral auto value) {
    BindInteger(index, static_cast<int64_t>(value));
  }
  void Bind(int index, SystemTime time) { BindInteger(index, Nanoseconds(time)); }
  void Bind(int index, std::string_view text);
  void Bind(int index, Blob blob);
  void BindInteger(int index, int64_t value);
  bool Step();
  Status Finish();
  int64_t IntegerAt(int column);
  std::string BytesAt(int column);

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  std::vector<std::string> columns_;
  size_t next_column_ = 0;
};

// Its errors are kCorrupt where the file is damaged, and kStorage otherwise.
class Database {
 public:
  static Result<Database> Open(const std::string& path);

  Status Execute(const std::string& sql);
  Result<Statement> Prepare(const char* sql);
  Result<int64_t> Pragma(const char* name);
  // Replaces all of this database with the other.
  Status CopyFrom(Database& other);
  // Whether the file has been unlinked or renamed.
  bool HasMoved();

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace shmwarden
