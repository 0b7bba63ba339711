// The words that every part shares. The enums' numbers are stored, so they never change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/identity.h"
#include "common/base/result.h"
#include "common/kinds/object_name.h"

namespace shmwarden {

enum class Role : uint8_t { kCreator, kAttacher };
enum class Lifetime : uint8_t { kDefault, kCreator, kJob, kLastUser };

// Why an object was reclaimed.
enum class Cause : uint8_t {
  kOwnerDied,
  kOwnerExec,
  kJobEnded,
  kLastUserGone,
  kCountReachedZero,
  kScopeAbandoned,
  kCleaned,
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
std::string_view NameOf(Cause cause);
std::string_view NameOf(Doubt doubt);
Result<Role> ParseRole(std::string_view text);
Result<Lifetime> ParseLifetime(std::string_view text);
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
