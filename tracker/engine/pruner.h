// Drops the records of objects that have gone unannounced, as when a consumer with no tracker
// unlinks what a producer made.
//
// It goes round the table, and each look costs a system call. So it earns its looks: some each
// second, some for each row that the table grows by, and more for each row that it drops. The table
// then stays in proportion to the objects that exist, however fast they come and go.
#pragma once

#include "tracker/core/core.h"

namespace shmwarden {

class Pruner {
 public:
  explicit Pruner(Core& core) : core_(core) {}

  void Tick();
  // Once in each turn. It takes a few milliseconds at most.
  void Run();
  bool HasWork() const { return looks_ > 0; }

 private:
  Core& core_;
  RowId last_ = 0;
  size_t looks_ = 0;
  size_t rows_ = SIZE_MAX;  // After the last run.
};

}  // namespace shmwarden
