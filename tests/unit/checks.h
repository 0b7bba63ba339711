// Assertions on a Status or a Result that show the error when they fail.
#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string_view>
#include <utility>

#include "common/base/result.h"
#include "tests/unit/times.h"

namespace shmwarden {

testing::AssertionResult Succeeded(const auto& outcome) {
  if (outcome.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << outcome.error().code.name << ": " << outcome.error().message;
}

testing::AssertionResult FailedWith(const auto& outcome, Code code, std::string_view naming = "") {
  if (outcome.ok()) return testing::AssertionFailure() << "it succeeded";
  const Error& error = outcome.error();
  if (error.code == code && error.message.find(naming) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << error.code.name << ": " << error.message;
}

// For set-up that a test cannot go on without. GoogleTest reports the exception as a failure.
template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

}  // namespace shmwarden
