// Carries out what a run's rules have said of the objects that it has seen. rules.h explains them.
#pragma once

#include <cstdint>

#include "tracker/core/sparing.h"

namespace shmwarden {

class Rulings {
 public:
  Rulings(Table& table, Sparing& sparing) : table_(table), sparing_(sparing) {}

  // Its program has let it stay, and --reclaim says otherwise.
  void ReclaimAnyway(Resource& resource, JobId run);
  // The process is exiting or calling exec, so the rest of its run may go on to use what it made.
  void NoteLeaving(const Process& process);
  // Just before its end. What it has not left by its own choice need not wait for the whole run.
  void NoteDeath(Process& process);
  // The gate has found something in the directory that is meant to stay.
  void Spare(Resource& resource);
  // Carries out an OrderToGuard.
  void GuardIfLeft(Resource& resource, const Ruling& guard);
  // Someone has kept what is at that path. A record of that alone would not follow a rename, so
  // the seen directories above it stay from now on: all, or only those that a rename leaves
  // claimed.
  enum class Which : uint8_t { kAll, kListed };
  void SpareDirectoriesAbove(const ObjectName& object, Which which);
  // For one that awaits the next create.
  void PassTo(Resource& resource, Process& heir);

 private:
  void SetFate(Resource& resource, Fate fate);

  Table& table_;
  Sparing& sparing_;
};

}  // namespace shmwarden
