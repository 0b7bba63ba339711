// How much room and time a client spends on the tracker. For client.cc and sending.cc alone.
#pragma once

#include <cstdint>

#include "common/base/clock.h"
#include "libclient/link/client.h"

namespace shmwarden {

inline constexpr size_t kSmallJournalBytes = size_t{16} << 10;
inline constexpr size_t kLargeJournalBytes = size_t{256} << 10;
inline constexpr size_t kBusyBytes = size_t{128} << 10;  // Within one second.
inline constexpr int kMostFilesWhileStalled = 16;
inline constexpr int kMostHoldsWhileStalled = 128;
inline constexpr Duration kPatience = 1500ms;
inline constexpr Duration kPatienceWhileStalled = 20ms;

template <typename Wait>
auto Client::WithDeadline(Wait wait) -> decltype(wait(SteadyTime())) {
  const SteadyTime now = SteadyNow();
  if (stalled_at_ && now - *stalled_at_ < 1s) {
    return Error{kTimedOut, "the tracker has not answered since it last timed out"};
  }
  auto result = wait(now + (stalled_at_ ? kPatienceWhileStalled : kPatience));
  if (!result.ok() && IsUnanswered(result.error())) {
    stalled_at_ = SteadyNow();
  } else {
    stalled_at_.reset();
    spent_while_stalled_ = 0;
  }
  return result;
}

}  // namespace shmwarden
