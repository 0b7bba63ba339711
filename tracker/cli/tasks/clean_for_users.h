// `clean --all-users`: each user's part is planned and carried out as that user.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "schema/json_writer.h"
#include "tracker/cli/clean_plan.h"

namespace shmwarden {

// For this user alone.
Result<CleanPlan> CleanOwn(const CleanRequest& request);
// Adds the other users' parts to the plan. Returns what went wrong, by user.
std::map<uint32_t, std::string> CleanForOtherUsers(const CleanRequest& request, CleanPlan& plan);

void Write(JsonWriter& json, const Leftover& leftover);

}  // namespace shmwarden
