#include <fmt/format.h>
#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tracker/cli/command.h"
#include "tracker/cli/output/terminal.h"
#include "tracker/cli/output/values.h"
#include "tracker/cli/remote.h"

namespace shmwarden {
namespace {

constexpr Duration kEndingPatience = 10s;

// By its name, or by the pid that its main process had.
Result<JobId> FindJob(const std::vector<JobView>& jobs, const std::string& typed) {
  std::vector<std::string> orphaned;
  std::vector<JobId> matches;
  for (const JobView& job : jobs) {
    if (JobText(job.id) == typed || fmt::to_string(MainPid(job.id)) == typed)
      matches.push_back(job.id);
    if (job.orphaned) orphaned.push_back(JobText(job.id));
  }
  if (matches.size() == 1) return matches[0];
  return Error{
      kNotFound,
      fmt::format(
          "there {} {}{}", matches.empty() ? "is no job" : "are several jobs", Quoted(typed),
          orphaned.empty() ? ", and none is orphaned" : "; orphaned: " + Join(orphaned, ", "))};
}

Status AwaitEnd(Remote& remote, JobId id) {
  Progress progress;
  for (const SteadyTime deadline = SteadyNow() + kEndingPatience; SteadyNow() < deadline;
       Nap(10ms)) {
    const auto jobs = remote.Jobs();
    SHMWARDEN_TRY(jobs);
    if (std::ranges::count(*jobs, id, &JobView::id) == 0) return remote.Sweep();
    progress.Show("waiting for the workers to end");
  }
  return Error{kTimedOut, fmt::format("job {} still has a process that is stuck or out of reach",
                                      JobText(id))};
}

Result<int> Reap(const Arguments& arguments) {
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const auto jobs = remote->Jobs();
  SHMWARDEN_TRY(jobs);
  const Result<JobId> job = FindJob(*jobs, arguments.Get("JOB"));
  SHMWARDEN_TRY(job);
  const Result<StatusView> before = remote->GetStatus();
  const Result<Reply> reply = remote->Ask({op::Reap{*job}});
  SHMWARDEN_TRY(before);
  SHMWARDEN_TRY(reply);
  SHMWARDEN_TRY(AwaitEnd(*remote, *job));
  const Result<StatusView> after = remote->GetStatus();
  SHMWARDEN_TRY(after);
  Print(fmt::format("Ended {}; reclaimed {} ({}).\n",
                    Counted(ReadPids(reply->line).size(), "worker"),
                    Counted(after->reclaimed - before->reclaimed, "object"),
                    HumanBytes(after->reclaimed_bytes - before->reclaimed_bytes)));
  return kSuccess;
}

}  // namespace

Command ReapCommand() {
  return {"reap",
          "End the workers of a job whose main process has gone",
          "They get SIGTERM, and SIGKILL after 2 s. Then the job's objects are reclaimed.",
          {{"JOB", "", "As du shows it, or the pid that its main process had", Option::kRequired}},
          Reap};
}

}  // namespace shmwarden
