// Keeps objects, because their owners ask or because the evidence against them is not whole.
//
// It also counts every change that saves an object from an end that was on record for it. To lose
// any other change costs a leak at worst. To lose one of these would be a wrong deletion, so the
// count says whether a commit that fails leaves stored rows that must not be believed.
#pragma once

#include <cstdint>

#include "tracker/core/host.h"
#include "tracker/core/table.h"

namespace shmwarden {

class Sparing {
 public:
  Sparing(Table& table, Listener& listener) : table_(table), listener_(listener) {}

  // As its owner has asked. That settles any doubt.
  void Keep(Resource& resource, const Process* by);
  void KeepInDoubt(Resource& resource, Doubt doubt);
  // Every object that a record which the process has lost might have spared.
  void KeepAllInReach(Process& process);
  // The same, when it is not known whose record it was.
  void KeepAll();
  // Those that are to go with the job.
  void KeepAllOf(const Job& job, Doubt doubt);

  void Count() { ++count_; }
  uint64_t count() const { return count_; }

 private:
  Table& table_;
  Listener& listener_;
  uint64_t count_ = 0;
};

}  // namespace shmwarden
