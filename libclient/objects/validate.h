#pragma once

#include "common/base/result.h"
#include "schema/message.h"

namespace shmwarden {

// Checks that a register, an adopt or a transfer names an object that its sender may hold in that
// role, and fills in the identity, or for an expected object the time.
Status Validate(Message& message);

}  // namespace shmwarden
