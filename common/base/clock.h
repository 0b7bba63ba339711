// Time, in nanoseconds.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <ctime>

#include "schema/model.h"

namespace shmwarden {

inline int64_t ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline int64_t Monotonic() { return ReadClock(CLOCK_MONOTONIC); }
inline int64_t WallTime() { return ReadClock(CLOCK_REALTIME); }
// The clock that stamps a file's birth. It lags WallTime by up to a scheduler tick.
inline int64_t BirthClock() { return ReadClock(CLOCK_REALTIME_COARSE); }

// For poll. `deadline` is on the monotonic clock.
inline int MillisecondsUntil(int64_t deadline) {
  const int64_t left = deadline - Monotonic();
  return left <= 0 ? 0 : static_cast<int>(std::min<int64_t>(left / kMillisecond + 1, INT_MAX));
}

// A signal may cut it short.
inline void Nap(int64_t duration) {
  const timespec time{duration / kSecond, duration % kSecond};
  nanosleep(&time, nullptr);
}

}  // namespace shmwarden
