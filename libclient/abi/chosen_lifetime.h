// Reads SHMWARDEN_LIFETIME, for the parts that do without the C++ runtime.
#pragma once

#include <string_view>

#include "shmwarden/shmwarden.h"

namespace shmwarden {

// `word` may be null.
inline shmwarden_lifetime LifetimeNamed(const char* word, shmwarden_lifetime otherwise) {
  const std::string_view name = word != nullptr ? word : "";
  if (name == "creator") return SHMWARDEN_CREATOR;
  if (name == "job") return SHMWARDEN_JOB;
  return name == "last-user" ? SHMWARDEN_LAST_USER : otherwise;
}

}  // namespace shmwarden
