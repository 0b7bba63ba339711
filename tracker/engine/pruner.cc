#include "tracker/engine/pruner.h"

#include <algorithm>

namespace shmwarden {
namespace {

constexpr size_t kLooksEachTick = 200;
constexpr size_t kMostTicksForARound = 1000;
constexpr size_t kLooksForANewRow = 2;
constexpr size_t kLooksForADroppedRow = 16;
constexpr size_t kMostLooksInATurn = 2000;

}  // namespace

void Pruner::Tick() {
  looks_ += std::max(kLooksEachTick, core_.table().resources().size() / kMostTicksForARound);
}

void Pruner::Run() {
  const auto& rows = core_.table().resources();
  // The ticks alone keep up with a small table.
  if (rows.size() > std::max(rows_, kLooksEachTick))
    looks_ += kLooksForANewRow * (rows.size() - rows_);
  for (size_t count = 0; count < kMostLooksInATurn; ++count) {
    looks_ = std::min(looks_, rows.size());
    if (looks_ == 0) break;
    --looks_;
    const auto next = rows.upper_bound(last_);
    last_ = (next == rows.end() ? rows.begin() : next)->first;
    const size_t before = rows.size();
    core_.Refresh(last_);
    if (rows.size() < before) looks_ += kLooksForADroppedRow;
  }
  rows_ = rows.size();
}

}  // namespace shmwarden
