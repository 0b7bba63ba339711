// `run --report`: how full /dev/shm got while the program ran, and who held it.
//
// A program that dies of a full /dev/shm often gives all its room back as it dies, so nothing can
// be learnt afterwards. One thread reads the free room many times a second. Whenever that has
// fallen by a good step, or has settled at a new low, another looks for the holders.
#pragma once

#include <memory>
#include <optional>

#include "tracker/machine/guarded_thread.h"

namespace shmwarden {

class RunReport {
 public:
  RunReport();
  // After the fork, so that the program's process never has the threads.
  void StartWatching();
  // On stderr.
  void Print(int wait_status);

 private:
  struct Watch;
  void SurveyOnceMore();

  const std::shared_ptr<Watch> watch_;
  std::optional<GuardedThread> sampler_;
  std::optional<GuardedThread> surveyor_;
};

}  // namespace shmwarden
