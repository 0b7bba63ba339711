// What a client says to the tracker, on the socket or in its journal.
#pragma once

#include <cstdint>
#include <string>

#include "schema/model.h"

namespace shmwarden {

// The numbers of the changes are stored in journals.
enum class Op : uint8_t {
  kJoin = 1,    // Says who the sender is, and which job it belongs to.
  kIntend,      // A create is about to be tried. Without a kind: it came to nothing.
  kRegister,    //
  kUnregister,  //
  kForget,      // The owner takes its registration back, as if it had never been made.
  kShare,       // Gives one resource, or without a kind all that follow forks, to the job.
  kCountDown,   // loky's maybe_unlink.
  kAdopt,       //
  kTransfer,    //

  kHello = 64,
  kStatus,
  kList,
  kJobs,
  kHistory,
  kSweep,
  kSettle,
  kWatch,
  kClean,
  kReap,
  kStop,
};

constexpr bool IsChange(Op op) { return op >= Op::kJoin && op <= Op::kTransfer; }

// The bits are stored in journals and in the database.
enum Flag : uint16_t {
  kMade = 1 << 0,         // The sender itself created the object, which outranks any claim.
  kFollowsFork = 1 << 1,  // A later share gives it to the job.
  kEndsAtExec = 1 << 2,   // The sender's exec counts as its death.
  kCounted = 1 << 3,      // Each register counts up, and a count down to zero removes it.
  kExpected = 1 << 4,     // The file or directory need not exist yet.
  kOrAttach = 1 << 5,     // A claim that would be refused counts as an attach.
  kHoldOnly = 1 << 6,     // This unregister gives back one attach, and never keeps the object.
  kWholeTree = 1 << 7,    // Join: the job is a whole process tree.
  kKillOrphans = 1 << 8,  // Join: end the job's workers when its main process has gone.
};

struct Message {
  Op op = Op::kHello;
  Kind kind = Kind::kNone;
  Role role = Role::kCreator;
  Lifetime lifetime = Lifetime::kDefault;
  uint16_t flags = 0;
  Identity identity;
  std::string name;
  std::string note;  // Join: the command. Register: the line of code that made the object.

  SystemTime not_before;  // Intend, or expected: the earliest that the object can be born.
  JobId job = 0;
  uint64_t image = 0;  // Join: differs after each exec.
  uint64_t run = 0;    // Join: marks everything under one `shmwarden run`.

  bool Has(Flag flag) const { return (flags & flag) != 0; }
  bool operator==(const Message&) const = default;
};

}  // namespace shmwarden
