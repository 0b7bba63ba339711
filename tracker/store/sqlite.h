// SQLite's handles as values that free themselves.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace shmwarden {

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement() = default;
  explicit Statement(sqlite3_stmt* statement) : statement_(statement) {}

  // Calls `each_row` with this statement at each row of the result.
  template <typename... Values>
  Status Query(const std::invocable<Statement&> auto& each_row, const Values&... values) {
    [[maybe_unused]] int index = 0;
    (Bind(++index, values), ...);
    while (Step()) each_row(*this);
    return Finish();
  }

  template <typename... Values>
  Status Run(const Values&... values) {
    return Query([](Statement&) {}, values...);
  }

  // Each call reads the row's next column.
  template <typename T>
  T Next() {
    if constexpr (std::same_as<T, std::string>) {
      return NextBytes();
    } else if constexpr (std::same_as<T, SystemTime>) {
      return SystemTime(Duration(NextInteger()));
    } else {
      return static_cast<T>(NextInteger());
    }
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  void Bind(int index, std::integral auto value) {
    BindInteger(index, static_cast<int64_t>(value));
  }
  void Bind(int index, SystemTime time) { BindInteger(index, Nanoseconds(time)); }
  void Bind(int index, std::string_view text);
  void Bind(int index, Blob blob);
  void BindInteger(int index, int64_t value);
  bool Step();
  Status Finish();
  int64_t NextInteger();
  std::string NextBytes();

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  int column_ = 0;
};

// Its errors are kCorrupt where the file is damaged, and kStorage otherwise.
class Database {
 public:
  static Result<Database> Open(const std::string& path);

  Status Execute(const std::string& sql);
  Result<Statement> Prepare(const char* sql);
  Result<int64_t> Integer(const char* sql);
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
