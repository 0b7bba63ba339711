// Follows processes from their first word to their end, and the jobs that they belong to.
//
// An image is one program that a process runs: an exec ends one and begins the next. Every live
// process is in a job, if need be in one of its own.
#pragma once

#include <cstdint>

#include "tracker/core/ownership.h"

namespace shmwarden {

class Processes {
 public:
  Processes(Table& table, Ownership& ownership, DueQueue& due, Host& host, Listener& listener)
      : table_(table), ownership_(ownership), due_(due), host_(host), listener_(listener) {}

  // Finds it, or puts it on record and has it watched. `join` is its first word, if that is one.
  Process& Enrol(const ProcessKey& key, const op::Join* join = nullptr);
  void Join(Process& process, const op::Join& join);
  void SetIntent(Process& process, std::optional<op::Intend> intent);

  void Die(Process& process);
  void EndImage(Process& process);
  // Its file is free, which ends it unless it has a member that we know of.
  void EndJobIfEmpty(Job& job);

 private:
  void MoveToJob(Process& process, JobId id);

  Table& table_;
  Ownership& ownership_;
  DueQueue& due_;
  Host& host_;
  Listener& listener_;
};

}  // namespace shmwarden
