#include "tracker/intake/system_host.h"

#include <unistd.h>

#include "common/kinds/kind_ops.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"

namespace shmwarden {

Lookup SystemHost::Identify(Kind kind, const std::string& name, Identity::Scheme scheme) {
  return OpsOf(kind).Identify(name, scheme);
}

bool SystemHost::NameOneObject(const ObjectName& one, const ObjectName& other) {
  return shmwarden::NameOneObject(one, other);
}

std::optional<Host::Found> SystemHost::FindExpected(Kind kind, const std::string& name) {
  const Result<ObjectFacts> facts = OpsOf(kind).Inspect(name);
  if (!facts.ok() || facts->uid != geteuid()) return std::nullopt;
  return Found{name, facts->identity, facts->born};
}

std::optional<Host::Found> SystemHost::FindIntended(const op::Intend& intent, int32_t pid) {
  const auto found =
      OpsOf(intent.object.kind)
          .FindCreated({intent.object.name, intent.identity, intent.not_before, pid});
  if (!found) return std::nullopt;
  return Found{found->name, found->facts.identity, found->facts.born};
}

bool SystemHost::HasEnded(const ProcessKey& process) { return shmwarden::HasEnded(process); }

bool SystemHost::IsInTree(const ProcessKey& process, JobId job) {
  return IsTreeMember(process.pid, JobText(job)) && !HasEnded(process);
}

bool SystemHost::MayHaveWorkers(const ProcessKey& process, JobId job) {
  return job_files_ == nullptr || job_files_->MayBeHeldForWorkersOf(job, process.pid);
}

std::string SystemHost::CommandOf(const ProcessKey& process) {
  // In this order, it cannot be the command of a later process with the same pid.
  const std::string command = shmwarden::CommandOf(process.pid);
  return HasEnded(process) ? "" : command;
}

}  // namespace shmwarden
