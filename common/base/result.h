// Expected failures are values: a stable code for programs, and a message for people.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "common/base/check.h"

namespace shmwarden {

// `name` is what the socket reports, and `number` is the errno that the C ABI reports.
struct Code {
  std::string_view name;
  int number;
  bool operator==(const Code&) const = default;
};

inline constexpr Code kBadJson{"bad-json", EINVAL};
inline constexpr Code kBadRequest{"bad-request", EINVAL};
inline constexpr Code kUnknownOp{"unknown-op", EOPNOTSUPP};
inline constexpr Code kUnknownKind{"unknown-kind", EINVAL};
inline constexpr Code kUnknownRole{"unknown-role", EINVAL};
inline constexpr Code kUnknownLifetime{"unknown-lifetime", EINVAL};
inline constexpr Code kBadName{"bad-name", EINVAL};
inline constexpr Code kNotFound{"not-found", ENOENT};
inline constexpr Code kNoProcess{"no-process", ESRCH};
inline constexpr Code kAlreadyOwned{"already-owned", EBUSY};
inline constexpr Code kForbidden{"forbidden", EPERM};
inline constexpr Code kLimit{"limit", EDQUOT};
inline constexpr Code kStorage{"storage", EIO};
inline constexpr Code kCorrupt{"corrupt", EBADMSG};
inline constexpr Code kTooNew{"too-new", EPROTO};
inline constexpr Code kTimedOut{"timed-out", ETIMEDOUT};
inline constexpr Code kUnavailable{"unavailable", ECONNREFUSED};

constexpr Code SystemCode(int number) { return {"system", number}; }

// A code from a later release reads as a system error.
constexpr Code CodeNamed(std::string_view name) {
  for (const Code& code :
       {kBadJson, kBadRequest, kUnknownOp, kUnknownKind, kUnknownRole, kUnknownLifetime, kBadName,
        kNotFound, kNoProcess, kAlreadyOwned, kForbidden, kLimit, kStorage, kCorrupt, kTooNew}) {
    if (code.name == name) return code;
  }
  return SystemCode(EIO);
}

struct Error {
  Code code;
  std::string message;
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  bool Is(int number) const { return error_ && error_->code.number == number; }
  const Error& error() const {
    SHMWARDEN_CHECK(!ok());
    return *error_;
  }

 private:
  std::optional<Error> error_;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  bool Is(int number) const { return !ok() && error().code.number == number; }
  Status status() const { return ok() ? Status() : Status(error()); }
  const Error& error() const {
    SHMWARDEN_CHECK(!ok());
    return *std::get_if<1>(&state_);
  }
  T& operator*() {
    SHMWARDEN_CHECK(ok());
    return *std::get_if<0>(&state_);
  }
  const T& operator*() const {
    SHMWARDEN_CHECK(ok());
    return *std::get_if<0>(&state_);
  }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

 private:
  std::variant<T, Error> state_;
};

}  // namespace shmwarden

// Returns the error of a Status or a Result from the enclosing function.
#define SHMWARDEN_TRY(expression)                                                      \
  do {                                                                                 \
    if (const auto& tried_ = (expression); !tried_.ok()) return Error(tried_.error()); \
  } while (false)
