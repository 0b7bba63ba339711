#include "common/sys/environment.h"

#include "common/base/text.h"
#include "common/sys/fd.h"
#include "common/sys/process_list.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

Placement ReadPlacement(const auto& value_of) {
  Placement placement{ParseNumber<uint32_t>(value_of(settings::kSlurmJob)).value_or(0)};
  for (const settings::Setting& variable : settings::kRanks) {
    const std::optional<int32_t> rank = ParseNumber<int32_t>(value_of(variable));
    if (!placement.rank && rank >= 0) placement.rank = rank;
  }
  return placement;
}

}  // namespace

std::string EnvironmentIn(const std::string& directory) {
  return ReadFile(directory + "/environ", kLongestProcFile).value_or("");
}

std::string_view VariableIn(std::string_view environment, std::string_view name) {
  while (!environment.empty()) {
    const std::string_view entry = environment.substr(0, environment.find('\0'));
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return entry.substr(name.size() + 1);
    environment.remove_prefix(std::min(entry.size() + 1, environment.size()));
  }
  return {};
}

Placement PlacementIn(std::string_view environment) {
  return ReadPlacement(
      [&](const settings::Setting& variable) { return VariableIn(environment, variable.name); });
}

Placement OwnPlacement() {
  return ReadPlacement([](const settings::Setting& variable) { return variable.Get(); });
}

}  // namespace shmwarden
