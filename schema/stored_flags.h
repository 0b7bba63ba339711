// The bits in which journals and the database hold the fields that are true or false.
#pragma once

#include <cstdint>

#include "schema/changes.h"

namespace shmwarden::stored {

enum Flag : uint16_t {
  kMade = 1 << 0,
  kFollowsFork = 1 << 1,
  kEndsAtExec = 1 << 2,
  kCounted = 1 << 3,
  kExpected = 1 << 4,
  kOrAttach = 1 << 5,
  kHoldOnly = 1 << 6,  // It makes a Detach of an unregister.
  kWholeTree = 1 << 7,
  kKillOrphans = 1 << 8,
  kSeen = 1 << 9,
  kLeft = 1 << 15,  // A share at its sender's exit, or a resource that the job has from one.
  // These are only in journals, and so can share their bits.
  kRemoved = 1 << 10,
  kSucceeded = 1 << 11,
  // The rest are only in the database.
  kAbandoned = 1 << 10,
  kJobEnded = 1 << 11,
  kHasNoFile = 1 << 12,
  kHasLines = 1 << 13,
  kOutlivesFile = 1 << 14,
  // These are of a job, which has no use for the first few.
  kIsRun = 1 << 0,
  kMainSucceeded = 1 << 1,
};

constexpr uint16_t Bit(bool is_set, Flag flag) { return is_set ? flag : 0; }
constexpr bool Has(uint16_t flags, Flag flag) { return (flags & flag) != 0; }

constexpr uint16_t FlagsOf(const Terms& terms) {
  return Bit(terms.follows_fork, kFollowsFork) | Bit(terms.ends_at_exec, kEndsAtExec) |
         Bit(terms.counted, kCounted) | Bit(terms.seen, kSeen);
}

constexpr Terms TermsOf(Lifetime lifetime, uint16_t flags) {
  return {lifetime, Has(flags, kFollowsFork), Has(flags, kEndsAtExec), Has(flags, kCounted),
          Has(flags, kSeen)};
}

// A ruling has 16 bits of its own, of which the fate takes the lowest four.
enum RulingBit : uint16_t {
  kFateBits = 15,
  kTensor = 1 << 4,
  kListed = 1 << 5,
  kExcused = 1 << 6,
  kSaved = 1 << 7
};

constexpr uint16_t BitsOf(const Ruling& ruling) {
  return static_cast<uint16_t>(ruling.fate) | (ruling.is_tensor ? kTensor : 0) |
         (ruling.is_listed ? kListed : 0) | (ruling.is_excused ? kExcused : 0) |
         (ruling.is_saved ? kSaved : 0);
}

// What a later release has ruled, this one leaves.
constexpr Ruling RulingOf(uint16_t bits) {
  const auto fate = static_cast<Fate>(bits & kFateBits);
  return {fate <= Fate::kKept ? fate : Fate::kSpared, (bits & kTensor) != 0, (bits & kListed) != 0,
          (bits & kExcused) != 0, (bits & kSaved) != 0};
}

}  // namespace shmwarden::stored
