// Time. Deadlines and the order of records use the steady clock, which is CLOCK_MONOTONIC. What is
// stored, shown, or compared with a file's times uses the system clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>

namespace shmwarden {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using SteadyTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// Its zero, the start of 1970, stands for a time that is not known.
using SystemTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline constexpr SteadyTime kNever = SteadyTime::max();

inline SteadyTime SteadyNow() { return std::chrono::steady_clock::now(); }
inline SystemTime SystemNow() { return std::chrono::system_clock::now(); }

// For a timespec or a statx_timestamp.
constexpr SystemTime ToSystemTime(const auto& stamp) {
  return SystemTime(std::chrono::seconds(stamp.tv_sec) + Duration(stamp.tv_nsec));
}

// True of zero, and of all times on a file system that keeps no fractions.
constexpr bool IsWholeSecond(SystemTime time) { return time.time_since_epoch() % 1s == 0s; }

// The clock that stamps a file's birth. It lags SystemNow by up to a scheduler tick.
inline SystemTime BirthClockNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return ToSystemTime(now);
}

// This is how the stored formats hold a time.
constexpr int64_t Nanoseconds(const auto& time) { return time.time_since_epoch().count(); }

// For poll, so it rounds up.
inline int MillisecondsUntil(SteadyTime deadline) {
  const SteadyTime now = SteadyNow();
  if (deadline <= now) return 0;
  return static_cast<int>(std::min<int64_t>((deadline - now) / 1ms + 1, INT_MAX));
}

// A signal may cut it short.
inline void Nap(Duration duration) {
  const timespec time{duration / 1s, (duration % 1s).count()};
  nanosleep(&time, nullptr);
}

}  // namespace shmwarden
