// Each object has one spelling, so that every client's record of it is the same record.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "schema/model.h"

namespace shmwarden {

inline constexpr std::string_view kShmDirectory = "/dev/shm";

// shm and sem: "/frames". file and dir: an absolute path. System V: the key as "0x0000abcd", or
// "id:17" for an object that has no key.
Result<std::string> NormalizeName(Kind kind, std::string_view name);

// REQUIRES: `name` is normalized, and `kind` is not of System V.
std::string PathOf(Kind kind, std::string_view name);

struct ObjectName {
  Kind kind;
  std::string name;
};
// The inverse of PathOf. REQUIRES: `path` is absolute, and names no directory.
ObjectName NameOfPath(std::string_view path);

std::string SysvKeyName(int32_t key);
std::string SysvIdName(int32_t id);
std::optional<int32_t> SysvKeyOf(std::string_view name);
std::optional<int32_t> SysvIdOf(std::string_view name);

// "shm '/frames'", for messages.
std::string Describe(Kind kind, std::string_view name);

}  // namespace shmwarden
