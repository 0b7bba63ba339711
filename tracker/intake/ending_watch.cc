#include "tracker/intake/ending_watch.h"

#include "common/sys/process_scan.h"

namespace shmwarden {
namespace {

constexpr Duration kLookAgain = 2ms;

}  // namespace

void EndingWatch::Note(const Table& table, bool thorough, Endings& endings) {
  const bool poll = SteadyNow() - polled_at_ >= kPollPeriod;
  if (poll) polled_at_ = SteadyNow();
  const bool poll_files = poll && !events_.working();
  if (poll_files) journals_.SuspectAll();
  if (job_files_.TakeSuspected()) LookAtJobs(kLooksAfterClose);

  for (const ProcessKey& dead : processes_.Collect(poll || thorough))
    endings.deaths.push_back(dead);
  journals_.FindExecs(endings.execs);
  const bool look_at_jobs = job_looks_ > 0 || thorough || poll_files;
  job_looks_ = table.unattended().empty() ? 0 : std::max(job_looks_ - 1, 0);
  if (look_at_jobs) {
    for (const JobId id : table.unattended()) NoteJob(table, *table.FindJob(id), endings);
  }
  if (endings.empty()) return;
  journals_.RequireRead();
  LookAtJobs();  // Any ending can leave a job without members.
}

// A native program may have closed every descriptor, so its tree is also searched for by name.
void EndingWatch::NoteJob(const Table& table, const Job& job, Endings& endings) {
  if (!job_files_.IsFree(job.id)) return;
  const TreeMembers members = job.whole_tree ? FindTreeMembers(JobText(job.id)) : TreeMembers();
  for (const ProcessKey& member : members.found) {
    if (table.FindLive(member) == nullptr) endings.survivors.push_back({member, job.id});
  }
  if (!members.certain) LookAtJobs();
  if (members.found.empty() && members.certain) endings.jobs.push_back(job.id);
}

Duration EndingWatch::TimeToNextLook() const {
  if (processes_.HasUncollected()) return 0s;
  if (job_looks_ > 0 || journals_.HasSuspects()) return kLookAgain;
  return events_.working() && processes_.polling_reason().empty() ? Duration::max() : kPollPeriod;
}

}  // namespace shmwarden
