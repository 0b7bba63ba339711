// Checks that a change names an object that its sender may hold in that role, and fills in the
// identity. The client does this for what it writes to its journal or asks for by name, and the
// tracker for what comes over the socket.
#pragma once

#include "common/kinds/kind_ops.h"
#include "schema/changes.h"

namespace shmwarden {

// An expected object that is not there yet gets the time in place of an identity.
Status Validate(op::Register& claim, const Protected& places);
Status Validate(op::Adopt& adopt, const Protected& places);
Status Validate(op::Transfer& transfer, const Protected& places);
Status Validate(op::Attach& attach);

}  // namespace shmwarden
