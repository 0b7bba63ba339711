// Checks that a change names an object that its sender may hold in that role, and fills in the
// identity. The client does this for what it writes to its journal, and the tracker for what comes
// over the socket.
#pragma once

#include <string>

#include "common/base/result.h"
#include "schema/changes.h"

namespace shmwarden {

// `home` is the sender's home directory, if that is not our own.
// An expected object that is not there yet gets the time in place of an identity.
Status Validate(op::Register& claim, const std::string& home);
Status Validate(op::Adopt& adopt, const std::string& home);
Status Validate(op::Transfer& transfer, const std::string& home);
Status Validate(op::Attach& attach);

}  // namespace shmwarden
