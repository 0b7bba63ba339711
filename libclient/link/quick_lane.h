// The short way to the journal, for a program that makes and removes objects all the time.
//
// It writes the same records as the Recorder, but only when nothing needs attention, and otherwise
// does nothing. What it saves is system calls. Before each write a client must see that its journal
// has not been cut, and here a call that is needed anyway does that: it is given the place of the
// next record for one of its results, and fails if that is gone. And the news of a removal, which
// spares nothing, waits for the next record.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "libclient/link/journal_writer.h"

namespace shmwarden {

// A claim of a segment or a semaphore, under the name that the program gave.
struct QuickClaim {
  enum How : uint8_t { kCreateSegment, kCreateSemaphore, kRegisterSegment };
  How how;
  std::string_view name;
  Terms terms;
  unsigned mode = 0;
  int flags = 0;       // Those of an exclusive shm_open.
  unsigned value = 0;  // A semaphore's first.
};

class QuickLane {
 public:
  struct Outcome {
    bool is_recorded = false;
    // A new segment's. If that is not recorded, its intent stands, and the caller must send the
    // register. With neither, nothing has been done.
    Fd fd;
  };
  // The lane takes only such a name, which needs no normalizing and cannot be refused.
  static bool IsPlainName(std::string_view name);
  // `user` is the one whose tracker reads the journal.
  Outcome Claim(JournalWriter& journal, uid_t user, const QuickClaim& claim);

  void NoteMade(Kind kind, std::string_view name, const Identity& identity);
  // The name has been unlinked since the last claim. False unless it is the last one that was made.
  bool PutOffRemoval(Kind kind, std::string_view name);
  std::optional<op::Detach> TakeRemoval();

 private:
  ObjectName last_made_;
  Identity its_identity_;
  bool is_removed_ = false;
};

}  // namespace shmwarden
