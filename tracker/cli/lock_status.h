// `lock --status`.
#pragma once

#include "libclient/locks/lock.h"

namespace shmwarden {

void PrintLockStatus(const SlotLock& lock, bool as_json);

}  // namespace shmwarden
