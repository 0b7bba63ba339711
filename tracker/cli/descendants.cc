#include "tracker/cli/descendants.h"

#include <map>

#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "libclient/link/own_processes.h"

namespace shmwarden {

std::vector<ProcessKey> FindDescendants(int32_t ancestor) {
  std::multimap<int32_t, std::pair<ProcessKey, Listed>> by_parent;
  const std::vector<Listed> listed = OtherProcesses();
  // /proc may have been mounted for an outer pid namespace, and then gives parents by its numbers.
  const auto number_of = [](const std::string& directory) { return std::stoi(LeafOf(directory)); };
  for (const Listed& one : listed) {
    if (const auto stat = ReadStatIn(one.directory))
      by_parent.insert({stat->parent, {{one.pid, stat->start}, one}});
  }
  std::vector<ProcessKey> found;
  const std::optional<std::string> top = RealPath(ProcDirectory(ancestor));
  std::vector<std::string> parents{top.value_or("/-1")};
  while (!parents.empty()) {
    const auto [first, last] = by_parent.equal_range(number_of(parents.back()));
    parents.pop_back();
    for (auto next = first; next != last; ++next) {
      const auto& [key, one] = next->second;
      if (IsDetachedTracker(one.directory) || IsGuardian(one.directory)) continue;
      parents.push_back(one.directory);
      if (!HasEnded(key)) found.push_back(key);
    }
    by_parent.erase(first, last);
  }
  return found;
}

}  // namespace shmwarden
