// Registers for objects that the library has not itself created or opened. They return as soon as
// the record is safe, without waiting for the tracker.
#pragma once

#include "common/base/result.h"
#include "schema/changes.h"

namespace shmwarden {

// Each takes the identity of whatever has the name now.
Status SendRegister(op::Register claim);
Status SendAttach(op::Attach attach);
// The same as a register that may count as an attach. False if nothing has been done.
bool RegisterSegmentQuickly(std::string_view name, const Terms& terms);

}  // namespace shmwarden
