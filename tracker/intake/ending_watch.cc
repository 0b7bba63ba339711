#include "tracker/intake/ending_watch.h"

#include <algorithm>

#include "common/sys/job_search.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "libclient/link/own_processes.h"

namespace shmwarden {
namespace {

constexpr Duration kLookAgain = 2ms;

bool HangsOnJob(const Resource* resource) {
  return !resource->kept && resource->terms.lifetime == Lifetime::kJob;
}

// None of these has kept a descriptor of the program that started it.
bool IsPartOfShmwarden(int32_t pid) {
  const std::string directory = ProcDirectory(pid);
  return !directory.empty() && (IsDetachedTracker(directory) || IsGuardian(directory));
}

// A process that we may not look into could hold the job's lost file, if it is young enough. So
// could the job's main process, which may be another user's.
bool MayBelongTo(const Table& table, const Job& job, const ProcessKey& closed) {
  if (closed.pid == MainPid(job.id)) return true;
  if (IsPartOfShmwarden(closed.pid)) return false;
  return std::ranges::any_of(
             table.ResourcesOf(job),
             [&](const Resource* one) { return one->owner->key.start <= closed.start; }) &&
         MayBeOurUsers(closed.pid);
}

}  // namespace

void EndingWatch::Note(const Table& table, bool thorough, Endings& endings) {
  const bool poll = SteadyNow() - polled_at_ >= kPollPeriod;
  if (poll) polled_at_ = SteadyNow();
  const bool poll_files = poll && !events_.working();
  if (poll_files) journals_.SuspectAll();
  if (job_files_.TakeSuspected()) LookAtJobs(kLooksAfterClose);

  for (const ProcessWatch::Death& death : processes_.Collect(poll || thorough)) {
    endings.deaths.push_back(death.process);
    if (const auto status = ExitStatusOf(death.process, death.pidfd))
      endings.exits[death.process] = *status;
  }
  // A stream of deaths cannot put a search off for ever.
  if (!endings.deaths.empty() && SteadyNow() - searches_from_ > kLookAgain)
    searches_from_ = SteadyNow() + kLookAgain / 2;
  if (thorough) searches_from_ = {};
  journals_.FindExecs(endings.execs);
  const bool look_at_jobs = job_looks_ > 0 || thorough || poll_files;
  job_looks_ = table.unattended().empty() ? 0 : std::max(job_looks_ - 1, 0);
  if (look_at_jobs) {
    for (const JobId id : table.unattended()) NoteJob(table, *table.FindJob(id), endings);
  }
  if (poll) runs_.ForgetEnded(table);
  if (endings.empty()) return;
  journals_.RequireRead();
  LookAtJobs();  // Any ending can leave a job without members.
}

void EndingWatch::NoteJob(const Table& table, const Job& job, Endings& endings) {
  const JobFiles::Evidence evidence = job_files_.Probe(job.id);
  const bool is_held = evidence == JobFiles::Evidence::kHeld;
  if (job.is_plain_run()) {
    const RunWatch::Standing standing = runs_.Look(job, is_held, endings);
    if (standing == RunWatch::Standing::kHasEnded) endings.jobs.push_back({job.id});
    if (standing != RunWatch::Standing::kMustBeSearchedFor) return;
    // What a death has made due does not wait for the search.
    if (SteadyNow() < searches_from_) return LookAtJobs();
  }
  if (is_held) return;
  const bool must_search = evidence != JobFiles::Evidence::kFree && !job.has_no_file &&
                           std::ranges::any_of(table.ResourcesOf(job), HangsOnJob);
  if (must_search && job_files_.IsHeldInAnotherScope(job.id)) return;
  // A process of a run may hold no lock, so it is also searched for by the run's name.
  const bool is_named = job.whole_tree || job.is_run;
  const TreeMembers members = must_search ? FindJobHolders(JobText(job.id))
                              : is_named  ? FindTreeMembers(JobText(job.id))
                                          : TreeMembers();
  if (job.is_plain_run() && !members.found.empty()) return runs_.Follow(job.id, members.found[0]);
  for (const ProcessKey& member : members.found) {
    if (table.FindLive(member) == nullptr) endings.survivors.push_back({member, job.id});
  }
  if (!members.found.empty()) return;
  // One that was inside an exec may have taken the lock, and then overwritten its environment.
  if (is_named && job_files_.Probe(job.id) == JobFiles::Evidence::kHeld) return;
  if (!members.certain && Exists("/proc/self")) return LookAtJobs();
  const auto may_belong = [&](const ProcessKey& closed) { return MayBelongTo(table, job, closed); };
  if (must_search && (!members.certain || std::ranges::any_of(members.closed, may_belong))) {
    endings.unclear_jobs.push_back(job.id);
  } else {
    endings.jobs.push_back({job.id, must_search && evidence == JobFiles::Evidence::kNone});
  }
}

Duration EndingWatch::TimeToNextLook() const {
  if (processes_.HasUncollected()) return 0s;
  if (job_looks_ > 0 || journals_.HasSuspects()) return kLookAgain;
  return events_.working() && processes_.polling_reason().empty() ? Duration::max() : kPollPeriod;
}

}  // namespace shmwarden
