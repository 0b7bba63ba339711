#include "tracker/node/actor.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/environment.h"
#include "common/sys/process.h"
#include "common/sys/settings.h"
#include "tracker/machine/process_facts.h"

namespace shmwarden {
namespace {

constexpr size_t kLongestEnvironment = size_t{256} << 10;
constexpr Duration kLookServesForUses = 1s;
constexpr Duration kLookServesAfterExit = 100ms;
constexpr size_t kMostCompanions = 4;

bool KeepsStateElsewhere(std::string_view environment, uint32_t uid) {
  const std::string_view directory = VariableIn(environment, settings::kDir.name);
  return !directory.empty() && directory != Concat("/dev/shm/.shmwarden-", uid);
}

// Unless Slurm keeps a process in it, the cgroup of a job that goes on is empty after each `srun`.
bool MayBeEmptyBetweenSteps(std::string_view environment, const JobCgroup& job) {
  return !VariableIn(environment, settings::kSlurmStep.name).empty() &&
         LeafOf(job.place().path).starts_with("job_") && !job.HasChild("step_extern") &&
         !job.HasChild("step_batch");
}

// Version 1 shows an exiting process in its root. But no ordinary user can leave the freezer cgroup
// that Slurm has put them in, so there the parent's will do.
void AddFreezerOfParent(std::vector<CgroupPath>& cgroups, int32_t parent, uint32_t uid) {
  const std::string directory = Concat("/proc/", parent);
  if (uid == 0 || UserOfProcess(directory) != uid ||
      std::ranges::count(cgroups, "freezer", &CgroupPath::hierarchy) > 0)
    return;
  for (CgroupPath& cgroup :
       ParseCgroups(ReadFile(directory + "/cgroup", kLongestCgroupList).value_or(""))) {
    if (cgroup.hierarchy == "freezer") cgroups.push_back(std::move(cgroup));
  }
}

// What a process that has exited had, the shell that started it is likely to have too.
std::optional<std::string> EnvironmentOfCompanions(const JobCgroup& job,
                                                   const std::vector<CgroupPath>& cgroups,
                                                   uint32_t uid) {
  const auto own = std::ranges::find(cgroups, job.place().hierarchy, &CgroupPath::hierarchy);
  SHMWARDEN_CHECK(own != cgroups.end());
  std::string all;
  size_t count = 0;
  for (const int32_t pid : job.SomeMembersOf(own->path)) {
    const std::string directory = Concat("/proc/", pid);
    if (UserOfProcess(directory) != uid || ++count > kMostCompanions) continue;
    all += ReadFile(directory + "/environ", kLongestEnvironment).value_or("");
  }
  return all.empty() ? std::nullopt : std::optional(all);
}

Spared JudgeActor(const Actor& actor, const std::optional<std::string>& environment) {
  if (!actor.job) return Spared::kOutsideJobs;
  const bool is_whole = environment && environment->size() < kLongestEnvironment;
  if (!is_whole || KeepsStateElsewhere(*environment, actor.facts.uid))
    return Spared::kOwnStateDirectory;
  return MayBeEmptyBetweenSteps(*environment, *actor.job) ? Spared::kEmptyBetweenSteps
                                                          : Spared::kNo;
}

}  // namespace

std::string_view Explain(Spared spared) {
  switch (spared) {
    case Spared::kNo:
      return "";
    case Spared::kOutsideJobs:
      return "its maker was in no cgroup that --cgroup names";
    case Spared::kGoneTooSoon:
      return "its maker ended before its cgroup could be read";
    case Spared::kSeenLate:
      return "the node was behind when it was made";
    case Spared::kOwnStateDirectory:
      return "its maker may have it on record under a SHMWARDEN_DIR of its own";
    case Spared::kEmptyBetweenSteps:
      return "its Slurm job may go on with no process here; slurm.conf needs PrologFlags=Contain";
    case Spared::kReplacedAnother:
      return "it has replaced a file that was not its job's";
    case Spared::kMovedByAnother:
      return "a process that was not seen to be in its job has renamed it";
    case Spared::kHoldsOthersFiles:
      return "it holds something that no job was seen to make";
    case Spared::kChangedUnseen:
      return "it has changed while the node was not watching";
    case Spared::kTooManyJobs:
      return "it has more jobs or directories, or its user more cgroups, than the node follows";
    case Spared::kKept:
      return "its user keeps it, or something in it";
    case Spared::kHoldsOlderData:
      return "it may hold the only copy of a file that was not its job's";
    case Spared::kWrittenByAnother:
      return "a process outside any job has written to it";
  }
  return "a later release has spared it";
}

std::shared_ptr<const Actor> ActorReader::Read(int32_t pid, const Occasion& occasion) {
  if (occasion.read_at - pruned_at_ > kLookServesForUses) {
    pruned_at_ = occasion.read_at;
    std::erase_if(known_, [&](const auto& one) { return pruned_at_ - one.second.read_at > 10s; });
  }
  Known& known = known_[pid];
  if (known.read_at >= occasion.read_at - (occasion.makes_no_name ? kLookServesForUses : 0s))
    return known.actor;
  // A program such as `cp -r` exits right after its last file, and we are a moment behind it.
  const bool was_just_seen = occasion.read_at - known.read_at < kLookServesAfterExit;

  std::shared_ptr<const Actor> actor = Look(pid, occasion.is_late);
  if (was_just_seen && known.actor && (!actor || actor->spared == Spared::kGoneTooSoon))
    return known.actor;
  if (!actor || !known.actor || *actor != *known.actor) known.actor = std::move(actor);
  known.read_at = SteadyNow();
  return known.actor;
}

// A program such as `touch` is gone within a fraction of a millisecond, so the reads are in the
// order of their worth. An exiting process shows its own cgroup or the root, and never a wrong one.
std::shared_ptr<const Actor> ActorReader::Look(int32_t pid, bool is_late) {
  const std::string directory = Concat("/proc/", pid);
  const std::optional<uint32_t> uid = UserOfProcess(directory);
  const std::string cgroup_list = ReadFile(directory + "/cgroup", kLongestCgroupList).value_or("");
  const std::optional<ProcessStat> stat = ReadStatIn(directory);
  std::string command = CommandIn(directory);
  if (command.empty()) command = ProgramIn(directory);
  if (!uid || (command.empty() && cgroup_list.empty())) return nullptr;
  auto environment = ReadFile(directory + "/environ", kLongestEnvironment);
  const bool is_gone = ReadStatIn(directory).value_or(ProcessStat{.exiting = true}).exiting;

  std::vector<CgroupPath> cgroups = ParseCgroups(cgroup_list);
  if (stat && stat->exiting) AddFreezerOfParent(cgroups, stat->parent, *uid);
  command.shrink_to_fit();
  // Without its start, nothing that is older than the event can be counts as its work.
  const uint64_t start = stat ? stat->start : TicksAt(SystemNow() - kLateAfter);
  Actor actor{{{pid, start},
               *uid,
               std::move(command),
               PlacementOf(cgroups, environment.value_or("")),
               UnitIn(cgroups)},
              cgroups_->Find(cgroups, *uid)};
  if (is_gone && actor.job) environment = EnvironmentOfCompanions(*actor.job, cgroups, *uid);
  actor.spared = is_gone && (!actor.job || !environment) ? Spared::kGoneTooSoon
                 : is_late                               ? Spared::kSeenLate
                                                         : JudgeActor(actor, environment);
  if (actor.spared == Spared::kOutsideJobs && cgroups_->MatchesAny(cgroups))
    actor.spared = Spared::kTooManyJobs;

  return std::make_shared<const Actor>(std::move(actor));
}

}  // namespace shmwarden
