// Removes objects. This is the only place in the tracker that does.
//
// A remover takes an object only if it has the identity asked for, is of its kind, and belongs to
// this user. It follows no link on the way. Linux cannot make the check and the unlink one step, so
// the identity is checked last, in the system call just before the unlink.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/sys/fd.h"
#include "schema/model.h"

namespace shmwarden {

struct Target {
  Kind kind;
  const std::string& name;
  const Identity& identity;
};

struct Removal {
  enum Outcome : uint8_t {
    kRemoved,
    kNotThere,  // It is gone, or the name is another object's.
    kTryLater,
    kRefused,
  };

  Outcome outcome = kNotThere;
  uint64_t bytes = 0;
  std::string why;  // If it is still there.
  // With the name gone, the slow part of freeing the room. Safe on any thread.
  std::function<void()> rest;
};

// Lives for one run of removals, and keeps the last directory open between them.
class Remover {
 public:
  Removal Remove(const Target& target);

 private:
  std::string parent_path_;
  Fd parent_;
};

// One for each family of kinds.
Removal RemoveFile(int parent, const std::string& leaf, const Target& target);
Removal RemoveDirectory(int parent, const std::string& leaf, const Target& target);
Removal RemoveSysv(const Target& target);

// For the removers: what errno means for the object.
Removal FailedRemoval(std::string_view call);
Removal NotOurs(uint32_t uid);

}  // namespace shmwarden
