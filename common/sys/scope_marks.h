// What a scope's directory says of itself, beside its records. None of it takes a free byte, since
// it is needed most when the disk is full.
#pragma once

#include <cstdint>

#include "common/sys/owned_dir.h"

namespace shmwarden {

// Each says that the scope's records lack one that spares an object.
enum class ScopeMark : uint8_t {
  kUnsaved,  // Only the running tracker has it, so it is lost if that one is killed.
  kQueued,   // It is in that tracker's socket, and so would be lost too.
  kDropped,  // Nobody has it.
  kBehind,   // A commit has failed, so the database may lack the end of a create.
};
bool SetMark(const OwnedDir& scope, ScopeMark mark, bool is_set = true);
bool HasMark(const OwnedDir& scope, ScopeMark mark);

// Says which machine this scope is on, unless it says so already.
void WriteOrigin(const OwnedDir& scope);

// A state directory may be on a file system that several machines share, and whose locks each of
// them keeps to itself. There a free lock proves nothing.
enum class Origin : uint8_t {
  kThisBoot,
  kEnded,      // An earlier boot of this machine, or a pid namespace whose number is now another's.
  kElsewhere,  // Another machine, or that cannot be ruled out.
};
Origin OriginOf(const OwnedDir& scope);

}  // namespace shmwarden
