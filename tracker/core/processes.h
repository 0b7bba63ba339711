// Follows processes from their first word to their end, and the jobs that they belong to.
//
// An image is one program that a process runs: an exec ends one and begins the next. Every live
// process is in a job, if need be in one of its own.
//
// A process can change its job, and both jobs may then have workers that need what it made for "its
// job". Such an object stays with the first job, and passes to the owner's next when that ends.
#pragma once

#include <cstdint>

#include "tracker/core/ownership.h"
#include "tracker/core/sharing.h"

namespace shmwarden {

class Processes {
 public:
  Processes(Table& table, Ownership& ownership, Sharing& sharing, Rulings& rulings, DueQueue& due,
            Sparing& sparing, Host& host, Listener& listener)
      : table_(table),
        ownership_(ownership),
        sharing_(sharing),
        rulings_(rulings),
        due_(due),
        sparing_(sparing),
        host_(host),
        listener_(listener) {}

  // Finds it, or puts it on record and has it watched. `join` is its first word, if that is one.
  Process& Enrol(const ProcessKey& key, const op::Join* join = nullptr);
  void Join(Process& process, const op::Join& join);
  void NoteExitStatus(const Process& process, bool succeeded);
  void SetIntent(Process& process, std::optional<op::Intend> intent);

  void Die(Process& process);
  void EndImage(Process& process);
  // Its file is free, which ends it unless it has a member that we know of.
  void EndJobIfEmpty(Job& job);

 private:
  void MoveToJob(Process& process, JobId id);
  void MoveToJobOfItsOwn(Process& process);

  Table& table_;
  Ownership& ownership_;
  Sharing& sharing_;
  Rulings& rulings_;
  DueQueue& due_;
  Sparing& sparing_;
  Host& host_;
  Listener& listener_;
};

}  // namespace shmwarden
