// What a process's environment says of it.
#pragma once

#include <string>
#include <string_view>

#include "common/base/placement.h"

namespace shmwarden {

// As it was when the process started, or "". `directory` is the process's own in /proc.
std::string EnvironmentIn(const std::string& directory);
// Empty if it is not set.
std::string_view VariableIn(std::string_view environment, std::string_view name);

Placement PlacementIn(std::string_view environment);
Placement OwnPlacement();

}  // namespace shmwarden
