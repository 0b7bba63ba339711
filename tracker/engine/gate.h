// Every removal that the tracker makes passes through here, whoever asks for it. The core says what
// is due, and the gate says whether it goes.
#pragma once

#include <cstdint>

#include "tracker/core/core.h"
#include "tracker/engine/inputs.h"

namespace shmwarden {

enum class Grounds : uint8_t {
  kLifetimeEnded,   // Its program asked for this, and we saw the end ourselves.
  kScopeAbandoned,  // Only free locks say that its owner has gone.
  kCleaning,        // Nobody ever said that it should go.
};

// It lives for one run of removals.
class Gate {
 public:
  Gate(Core& core, Objects& objects) : core_(core), objects_(objects) {}

  Removal Pass(const Target& target, Grounds grounds);

 private:
  Core& core_;
  Objects& objects_;
  ParentCache parents_;
};

}  // namespace shmwarden
