#include "libclient/locks/nesting.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"

namespace shmwarden {
namespace {

std::string MarkOf(uint64_t pid_namespace, const ProcessKey& process) {
  return Concat('[', pid_namespace, ':', process.pid, ':', process.start, ']');
}

bool IsAncestor(const LockHolder& holder) {
  if (!holder.is_in_sight || holder.state != LockHolder::kAlive) return false;
  // /proc may have been mounted for an outer pid namespace, and then gives parents by its numbers.
  const std::string wanted = ProcDirectory(holder.stamp->process.pid);
  for (auto stat = ReadStat(getpid()); stat && stat->parent > 0;) {
    const std::string parent = Concat("/proc/", stat->parent);
    if (parent == wanted) return true;
    stat = ReadStatIn(parent);
  }
  return false;
}

}  // namespace

void TellDescendantsOfHolder() {
  settings::kHeldFor.Set(
      Concat(settings::kHeldFor.Get(), MarkOf(NamespaceId("pid"), SelfKey())).c_str());
}

bool IsCommandAbove(const LockHolder& holder) {
  const std::string_view marks = settings::kHeldFor.Get();
  return holder.stamp && holder.is_at_work() &&
         marks.find(MarkOf(holder.stamp->pid_namespace, holder.stamp->process)) != marks.npos;
}

bool IsAbove(const LockHolder& holder) { return IsCommandAbove(holder) || IsAncestor(holder); }

std::optional<std::string> DescribeNesting(const Obstacles& obstacles,
                                           bool (*test)(const LockHolder&)) {
  if (obstacles.holders.empty() || !obstacles.waiters.empty() ||
      !std::ranges::all_of(obstacles.holders, test))
    return std::nullopt;
  return Concat("this process waits for its own parent: ", Describe(obstacles.holders.front()),
                ". If that waits for this one, neither will end; take the lock only once");
}

}  // namespace shmwarden
