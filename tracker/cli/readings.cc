#include "tracker/cli/readings.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/kinds/kind_ops.h"

namespace shmwarden {

std::vector<ObjectName> Readings(const std::string& typed) {
  std::vector<ObjectName> readings;
  const auto add = [&](Kind kind, const std::string& name) {
    const Result<std::string> resolved = ResolveName(kind, name);
    if (!resolved.ok()) return;
    const auto same = [&](const ObjectName& one) {
      return one.kind == kind && one.name == *resolved;
    };
    if (std::ranges::none_of(readings, same)) readings.push_back({kind, *resolved});
  };
  // A shell's completion puts a slash after a directory.
  const std::string bare = typed.substr(0, typed.find_last_not_of('/') + 1);
  const bool is_leaf = !bare.empty() && bare.find('/', 1) == std::string::npos;
  const std::string in_shm =
      is_leaf ? fmt::format("{}/{}", kShmDirectory, LeafOf("/" + bare)) : typed;
  for (const std::string& path : {in_shm, typed}) {
    const Result<std::string> resolved = ResolveName(Kind::kFile, path);
    if (resolved.ok()) add(NameOfPath(*resolved).kind, NameOfPath(*resolved).name);
    for (const Kind kind : AllKinds()) {
      if (OpsOf(kind).traits.named_by_path) add(kind, path);
    }
  }
  for (const Kind kind : AllKinds()) add(kind, typed);
  return readings;
}

}  // namespace shmwarden
