// Reads SHMWARDEN_LIFETIME, for the parts that do without the C++ runtime.
#pragma once

#include "common/sys/settings.h"
#include "shmwarden/shmwarden.h"

namespace shmwarden {

inline shmwarden_lifetime ChosenLifetime(shmwarden_lifetime otherwise) {
  if (settings::kLifetime.Is("creator")) return SHMWARDEN_CREATOR;
  if (settings::kLifetime.Is("job")) return SHMWARDEN_JOB;
  return settings::kLifetime.Is("last-user") ? SHMWARDEN_LAST_USER : otherwise;
}

}  // namespace shmwarden
