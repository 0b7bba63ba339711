// Removes an object before its owner's death, but only as the tracker would after it.
#pragma once

#include <cstdint>

#include "common/base/identity.h"
#include "common/base/result.h"
#include "common/kinds/object_name.h"

namespace shmwarden {

// What the tracker has on record of an object. Of two that hold, the later one counts.
enum class Standing : uint8_t {
  kUnknown,
  kOursAlone,  // This process owns it, and its death would end its lifetime.
  kOthers,
  kHeldUp,  // Something in it is another's, or is kept in doubt.
  kKept,    // It is kept, or something in it is.
};
Result<Standing> AskStanding(const ObjectName& object, const Identity& identity);

// With the tracker's own last checks. Fails with EBUSY if it is locked.
Status RemoveWithContents(const ObjectName& object, const Identity& identity);

}  // namespace shmwarden
