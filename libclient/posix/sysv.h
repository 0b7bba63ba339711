// System V segments and semaphore sets, seen through one set of facts.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/model.h"

namespace shmwarden {

struct SysvFacts {
  int id = -1;
  int32_t key = 0;
  Identity identity;
  uint32_t uid = 0;
  uint64_t bytes = 0;
  SystemTime changed;  // Its birth, to the second, unless someone has set its attributes since.
  int32_t creator_pid = 0;  // Segments only.
  bool used = false;        // Attached now; for a set, ever operated on.
};

// Empty on failure, with errno set: ENOENT if there is no such object.
std::optional<SysvFacts> StatSysvId(Kind kind, int id);
std::optional<SysvFacts> StatSysv(Kind kind, std::string_view name);
bool RemoveSysvId(Kind kind, int id);

}  // namespace shmwarden
