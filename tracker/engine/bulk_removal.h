// Takes many objects through the gate on two threads.
//
// To check each object's identity makes a removal dearer than a bare unlink, and a second core more
// than wins that back. Each object is still checked by the thread that then unlinks it. The other
// thread lives only within this call, and touches nothing that the caller's changes.
#pragma once

#include <functional>
#include <span>

#include "tracker/engine/gate.h"

namespace shmwarden {

// `Gate::AsksNothingOf` must hold for each. `conclude` runs on the caller's thread, and may change
// no resource but that one. It stops early at the deadline, or at an object whose room is slow to
// free. Returns how many from the front it has dealt with.
size_t RemoveInBulk(Core& core, const EngineInputs& inputs, std::span<const Due> dues,
                    SteadyTime deadline, const std::function<void(const Due&, Removal)>& conclude);

}  // namespace shmwarden
