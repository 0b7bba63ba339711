#include "tracker/intake/system_host.h"

#include <unistd.h>

#include <algorithm>

#include "common/kinds/kind_ops.h"
#include "common/sys/environment.h"
#include "common/sys/file_system.h"
#include "common/sys/job_search.h"
#include "common/sys/process.h"
#include "common/sys/tree.h"

namespace shmwarden {
namespace {

constexpr size_t kEntriesDated = 10000;

// How far a file's times can lag behind our clock: they may be cut to the second, or a server's.
Duration LagOfTimes(Kind kind, const std::string& name, const ObjectFacts& facts) {
  const Fd file = Open(OpsOf(kind).PathOf(name).value_or(""), O_PATH | O_NOFOLLOW);
  const bool has_own_clock = file && FileSystemOf(file.get()) == FileSystem::kOther;
  return has_own_clock || IsWholeSecond(facts.first_trace) ? 1s : 0s;
}

// To use a directory renews its own times, and not those of the files that it has come with.
SystemTime FirstTraceInside(const std::string& directory, SystemTime first_trace) {
  size_t left = kEntriesDated;
  WalkTree(AT_FDCWD, directory, false, [&](int, const std::string&, const struct statx& facts) {
    first_trace = std::min(first_trace, FirstTraceOf(facts));
    return --left > 0;
  });
  return first_trace;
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
  const bool is_dated = facts->born != SystemTime();
  const SystemTime first_trace = kind == Kind::kDir && !is_dated
                                     ? FirstTraceInside(name, facts->first_trace)
                                     : facts->first_trace;
  const SystemTime at_latest = first_trace + LagOfTimes(kind, name, *facts);
  return Found{name, facts->identity, is_dated ? at_latest : SystemTime(), at_latest};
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

Placement SystemHost::PlacementOf(const ProcessKey& process) {
  const Placement placement = PlacementIn(EnvironmentIn(ProcDirectory(process.pid)));
  return HasEnded(process) ? Placement() : placement;
}

}  // namespace shmwarden
