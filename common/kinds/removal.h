// What a kind is given to remove an object for the tracker, and what it hands back.
//
// A kind removes an object only if it has the identity asked for, is of that kind, and belongs to
// this user. It follows no link on the way, and it checks the identity last.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/identity.h"
#include "common/base/result.h"
#include "common/kinds/object_name.h"
#include "common/sys/fd.h"
#include "common/sys/file_identity.h"

namespace shmwarden {

struct Target {
  Kind kind;
  const std::string& name;
  const Identity& identity;
  bool heeds_locks = true;  // If its kind does.
  bool is_seen = false;     // Then a file can also be a FIFO, a link or a socket.
  bool is_listed = false;   // A directory that may go only if its run has made all that is in it.
  bool is_named_to_clean = false;  // By its own user, so it may go though it is kept.
  // Its program has just counted it down to zero, which is its way to unlink that name.
  bool is_counted_out = false;
  // Its name is no longer its own, so all that may be done is to finish a removal that was cut
  // short.
  bool has_lost_its_name = false;
  // If that is before this tracker's start, its file system may have been replaced unseen. Zero if
  // it is from another scope.
  SystemTime registered = SystemTime::max();
};

struct Removal {
  enum Outcome : uint8_t {
    kRemoved,
    kNotThere,  // It is gone, or the name is another object's.
    kNotYet,    // It is in use, or a call has failed that may succeed next time.
    kRefused,   // To try again would not help.
    kSpared,    // It holds something that is meant to stay.
  };

  // What errno means for the object, after that call has failed.
  static Removal Failed(std::string_view call);
  static Removal NotOurs(uint32_t uid);
  static Removal MayBeASuccessor();

  Outcome outcome = kNotThere;
  uint64_t bytes = 0;
  std::string why;  // If it is still there.
  // With the name gone, the slow part of freeing the room. Safe on any thread.
  std::function<Status()> rest;
  // The object has not gone until `rest` has succeeded. If we are killed, a successor needs the
  // record to finish it. If it fails, what is left is back under its name.
  bool rest_decides = false;
  bool lacks_identity = false;  // It was refused only because it may be a successor.
};

// Keeps the last directory open through one run of removals, most of which are in the same one.
class ParentCache {
 public:
  // Negative on failure, with errno set. It is valid until the next call.
  int Open(std::string path, bool follow_links);
  // Of the directory that Open has just given.
  bool is_in_memory() const { return is_in_memory_; }

 private:
  std::string path_;
  bool followed_links_ = false;
  bool is_in_memory_ = false;
  Fd fd_;
};

}  // namespace shmwarden
