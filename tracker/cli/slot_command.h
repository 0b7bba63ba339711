// What `lock` and `pick` share: how they wait, and how they run their command.
#pragma once

#include "libclient/locks/waiter.h"
#include "tracker/cli/command.h"

namespace shmwarden {

Option SlotTimeoutOption();
// A long wait says whom it waits for, and one for a parent says so at once.
Result<WaitTerms> WaitTermsFor(const Arguments& arguments);
int RunWithSlots(Holding& holding, const std::vector<std::string>& program);

}  // namespace shmwarden
