#include "tracker/machine/cgroup_paths.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/environment.h"
#include "schema/glob.h"

namespace shmwarden {
namespace {

constexpr std::string_view kSlurmJobStart = "job_";
constexpr size_t kContainerIdDigits = 64;
constexpr size_t kContainerIdShown = 12;

int PreferenceFor(const CgroupPath& cgroup) {
  if (cgroup.hierarchy.empty()) return 0;
  return cgroup.hierarchy == "freezer" ? 1 : cgroup.hierarchy == "name=systemd" ? 2 : 3;
}

// Docker, Podman and containerd all have the id in the name, as in "docker-ID.scope".
std::string_view ContainerIdIn(std::string_view name) {
  name = name.substr(0, name.find('.'));
  name.remove_prefix(name.rfind('-') + 1);
  const bool is_id = name.size() == kContainerIdDigits &&
                     name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_id ? name.substr(0, kContainerIdShown) : "";
}

}  // namespace

std::vector<CgroupPath> ParseCgroups(std::string_view text) {
  std::vector<CgroupPath> cgroups;
  for (std::string_view line : Split(text, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const size_t colon = line.find(':');
    const std::string_view path = line.substr(colon + 1);
    if (colon == std::string_view::npos || path.size() < 2 || Concat(path, '/').starts_with("/../"))
      continue;
    cgroups.push_back({std::string(line.substr(0, colon)), std::string(path)});
  }
  std::ranges::stable_sort(cgroups, {}, PreferenceFor);
  return cgroups;
}

Placement PlacementOf(const std::vector<CgroupPath>& cgroups, std::string_view environment) {
  Placement placement = PlacementIn(environment);
  for (const CgroupPath& cgroup : cgroups) {
    for (const std::string_view name : Split(cgroup.path, '/')) {
      if (!name.starts_with(kSlurmJobStart)) continue;
      if (const auto job = ParseNumber<uint32_t>(name.substr(kSlurmJobStart.size())))
        return {*job, placement.rank};
    }
  }
  return placement;
}

std::string UnitIn(const std::vector<CgroupPath>& cgroups) {
  std::string_view unit;
  for (const CgroupPath& cgroup : cgroups) {
    for (const std::string_view name : Split(cgroup.path, '/')) {
      if (const std::string_view id = ContainerIdIn(name); !id.empty())
        return Concat("container ", id);
      if (name.ends_with(".service") || name.ends_with(".scope")) unit = name;
    }
    if (!unit.empty()) break;
  }
  // Every Slurm job is under this one, so it tells nothing.
  return unit.ends_with("slurmstepd.scope") ? "" : std::string(unit);
}

std::optional<std::string> TopmostMatch(std::string_view glob, std::string_view path) {
  const std::string whole = glob.starts_with('/') ? std::string(glob) : Concat("/**/", glob);
  for (size_t end = 0; end != std::string_view::npos;) {
    end = path.find('/', end + 1);
    if (MatchesGlob(whole, path.substr(0, end))) return std::string(path.substr(0, end));
  }
  return std::nullopt;
}

}  // namespace shmwarden
