// Reads what the paths of a process's cgroups say. Nothing here makes a system call.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/placement.h"

namespace shmwarden {

inline constexpr size_t kLongestCgroupList = size_t{64} << 10;

struct CgroupPath {
  std::string hierarchy;  // The controllers of a version 1 hierarchy. Empty for version 2.
  std::string path;
};
// From /proc/PID/cgroup, with those first by which a manager is likeliest to know its processes.
// It leaves out the roots, and what lies outside our cgroup namespace.
std::vector<CgroupPath> ParseCgroups(std::string_view text);

// A cgroup outranks the environment, which the process may have from another job.
Placement PlacementOf(const std::vector<CgroupPath>& cgroups, std::string_view environment);
// "container 3f9a01c2d4e5", "nginx.service", or "".
std::string UnitIn(const std::vector<CgroupPath>& cgroups);

// The highest of that cgroup and those above it that matches. A glob with no leading slash can
// match at any depth.
std::optional<std::string> TopmostMatch(std::string_view glob, std::string_view path);

}  // namespace shmwarden
