// What all parts of a run share: its random numbers, its trace, and the way that it fails.
#pragma once

#include <cstdint>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string_view>

#include "common/base/text.h"

namespace shmwarden::sim {

class Chance {
 public:
  explicit Chance(uint64_t seed) : random_(seed) {}

  // Not a standard distribution: those differ between libraries, and a seed must replay anywhere.
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint64_t chances) { return Below(chances) == 0; }
  const auto& AnyOf(const auto& items) {
    return *std::next(items.begin(), static_cast<ptrdiff_t>(Below(items.size())));
  }

 private:
  std::mt19937_64 random_;
};

// With --trace 1, each event of a run is printed.
inline bool tracing = false;
void Trace(const auto&... parts) {
  if (tracing) puts(Concat(parts...).c_str());
}

// The tracker and the model disagree.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void Require(bool holds, std::string_view subject, std::string_view fault) {
  if (!holds) throw Failure(Concat(subject, ' ', fault));
}

}  // namespace shmwarden::sim
