// What there is to pick from: the devices that a scheduler has given, or those of the machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace shmwarden {

// At its commas, and without the spaces around those.
std::vector<std::string> SplitChoices(std::string_view list);
// Those that `variable` lists. If it is not set, the numbers of the GPUs that this process may use.
Result<std::vector<std::string>> FindDevices(const std::string& variable);
// A warning, if `variable` is set and does not list all of the choices.
std::optional<std::string> CheckAgainstGiven(const std::vector<std::string>& choices,
                                             const std::string& variable);

}  // namespace shmwarden
