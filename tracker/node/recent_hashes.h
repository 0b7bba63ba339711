// A set whose size no user can drive up: it forgets what is old, or has been crowded out.
#pragma once

#include <array>
#include <cstddef>
#include <unordered_set>

#include "common/base/clock.h"

namespace shmwarden {

class RecentHashes {
 public:
  // A hash lasts until at least an hour has passed, or 100,000 others have followed it.
  void Add(size_t hash) {
    if (sets_[0].size() == kMostInOne || SteadyNow() - since_ > kAgeOfOne) {
      sets_ = {{{}, std::move(sets_[0])}};
      since_ = SteadyNow();
    }
    sets_[0].insert(hash);
  }

  bool Has(size_t hash) const { return sets_[0].contains(hash) || sets_[1].contains(hash); }

 private:
  static constexpr size_t kMostInOne = 100'000;
  static constexpr Duration kAgeOfOne = 1h;

  std::array<std::unordered_set<size_t>, 2> sets_;  // The newer ones, and the older.
  SteadyTime since_ = SteadyNow();
};

}  // namespace shmwarden
