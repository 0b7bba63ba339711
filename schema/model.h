// The words that every part shares. The enums' numbers are stored, so they never change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/identity.h"
#include "common/base/placement.h"
#include "common/base/result.h"
#include "common/kinds/object_name.h"

namespace shmwarden {

// A creator whose claim has a ruling is kRuled, which a release that has no rules refuses.
enum class Role : uint8_t { kCreator, kAttacher, kRuled };
enum class Lifetime : uint8_t { kDefault, kCreator, kJob, kLastUser };

// What a run's rules have made of an object. docs/rules.md states them for users.
enum class Fate : uint8_t {
  kNone,
  // These three are reclaimed.
  kWithJob,
  kWithRun,
  kWithRunOrKill,  // If its maker is killed, it becomes kWithJob.
  // These stay, and so count as kept.
  kAtNextCreate,  // Once its maker has died, it passes to the next who wants the name.
  kLeft,          // No rule reclaims it.
  kSpared,        // It may hold data that its run did not make, or that is kept.
  kKept,          // Someone has asked for that.
};
constexpr bool Stays(Fate fate) { return fate >= Fate::kAtNextCreate; }
constexpr bool Goes(Fate fate) { return fate != Fate::kNone && !Stays(fate); }

// Why an object was reclaimed.
enum class Cause : uint8_t {
  kOwnerDied,
  kOwnerExec,
  kJobEnded,
  kLastUserGone,
  kCountReachedZero,
  kScopeAbandoned,
  kCleaned,
  kCgroupEnded,  // `shmwarden node` asked for it.
};

// Why the tracker keeps an object that its owner may not have wanted kept.
enum class Doubt : uint8_t {
  kNone,
  kRecordLost,
  kOwnerOutOfSight,
  kJobUnknown,
  kBirthUnknown,
  kNotRemovable,
};

std::string_view NameOf(Role role);
std::string_view NameOf(Lifetime lifetime);
std::string_view NameOf(Fate fate);
std::string_view NameOf(Cause cause);
std::string_view NameOf(Doubt doubt);
Result<Role> ParseRole(std::string_view text);
Result<Lifetime> ParseLifetime(std::string_view text);
Result<Fate> ParseFate(std::string_view text);
Result<Cause> ParseCause(std::string_view text);

// The main process's pid, and a number that tells its jobs apart. Written "4312-9f3a01c2".
using JobId = uint64_t;
constexpr JobId MakeJobId(int32_t pid, uint64_t nonce) {
  return static_cast<uint64_t>(pid) << 32 | (nonce & 0xffffffff);
}
constexpr int32_t MainPid(JobId job) { return static_cast<int32_t>(job >> 32); }
std::string JobText(JobId job);
std::optional<JobId> ParseJobId(std::string_view text);

}  // namespace shmwarden
