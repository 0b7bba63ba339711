#include "tracker/intake/system_host.h"

#include <unistd.h>

#include "common/kinds/kind_ops.h"
#include "common/sys/file_system.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"

namespace shmwarden {
namespace {

// How far a file's times can lag behind our clock: they may be cut to the second, or a server's.
Duration LagOfTimes(Kind kind, const std::string& name, const ObjectFacts& facts) {
  const Fd file = Open(OpsOf(kind).PathOf(name).value_or(""), O_PATH | O_NOFOLLOW);
  const bool has_own_clock = file && FileSystemOf(file.get()) == FileSystem::kOther;
  return has_own_clock || IsWholeSecond(facts.first_trace) ? 1s : 0s;
}

}  // namespace

Lookup SystemHost::Identify(Kind kind, const std::string& name, Identity::Scheme scheme) {
  return OpsOf(kind).Identify(name, scheme);
}

bool SystemHost::NameOneObject(const ObjectName& one, const ObjectName& other) {
  return shmwarden::NameOneObject(one, other);
}

std::optional<Host::Found> SystemHost::FindExpected(Kind kind, const std::string& name) {
  const Result<ObjectFacts> facts = OpsOf(kind).Inspect(name);
  if (!facts.ok() || facts->uid != geteuid()) return std::nullopt;
  const SystemTime at_latest = facts->first_trace + LagOfTimes(kind, name, *facts);
  return Found{name, facts->identity, facts->born != SystemTime() ? at_latest : SystemTime(),
               at_latest};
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
