// The run that this process is under. It is copied from the environment when the library is loaded,
// since programs overwrite that to set their title.
#pragma once

#include <cstdint>

#include "libclient/launch/handover.h"

namespace shmwarden::preload {

struct Surroundings {
  enum Duty : uint8_t { kUnknown, kNone, kHandOver, kHandOverAndSee };

  bool hands_over() const { return duty >= kHandOver; }
  bool sees() const { return duty == kHandOverAndSee; }
  // Without rules of the user's own, only new names matter, and few of those.
  bool sees_all() const { return sees() && (*rules != '\0' || files != nullptr); }
  // Only under --native can an attacher's hold keep an object that has a path.
  bool sees_attaches() const { return sees() && parts.stays_in_place; }

  Duty duty;
  int lifetime;
  launch::Parts parts;
  const char* rules;
  const char* hints;
  const char* files;  // Null unless release 0.1 has started the run.
};

// Another library's constructor can call a wrapper before ours has run.
const Surroundings& Here();
// From now on it does no more than that.
void LimitDuty(Surroundings::Duty most);

}  // namespace shmwarden::preload
