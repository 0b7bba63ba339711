// Keeps a parent from opening what its child has left, just before that is removed.
//
// The stock tracker holds its program's pipes, so a parent that has read all of a program's output
// finds that one's names free. Our tracker can be a moment behind the parent.
#pragma once

#include "common/kinds/object_name.h"

namespace shmwarden {

// Whether this process has reaped a child since it last asked, or had so a moment ago.
bool HasJustReaped() noexcept;
// Has the object removed now if it is due. Where no tracker listens, it starts none.
void SettleLeftover(const ObjectName& object);

}  // namespace shmwarden
