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
    if (job.is_stranded()) orphaned.push_back(JobText(job.id));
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
    if (std::ranges::count(*jobs, id, &JobView::id) == 0) return remote.Sweep({.hurry = true});
    progress.Show("waiting for the workers to end");
  }
  return Error{kTimedOut, fmt::format("job {} still has a process that is stuck or out of reach",
                                      JobText(id))};
}

Result<std::vector<JobId>> ChooseJobs(Remote& remote, const Arguments& arguments) {
  const auto jobs = remote.Jobs();
  SHMWARDEN_TRY(jobs);
  if (!arguments.Has("--all")) {
    const Result<JobId> job = FindJob(*jobs, arguments.Get("JOB"));
    SHMWARDEN_TRY(job);
    return std::vector{*job};
  }
  std::vector<JobId> orphaned;
  for (const JobView& job : *jobs) {
    if (job.is_stranded()) orphaned.push_back(job.id);
  }
  return orphaned;
}

Result<int> Reap(const Arguments& arguments) {
  if (arguments.Has("JOB") == arguments.Has("--all"))
    return Error{kBadRequest, "reap needs JOB, or --all for every orphaned job"};
  Result<Remote> remote = Remote::Open(Remote::kToRead);
  SHMWARDEN_TRY(remote);
  const Result<std::vector<JobId>> jobs = ChooseJobs(*remote, arguments);
  SHMWARDEN_TRY(jobs);
  if (jobs->empty()) {
    Print("No job is orphaned.\n");
    return kSuccess;
  }
  const Result<StatusView> before = remote->GetStatus();
  SHMWARDEN_TRY(before);
  size_t workers = 0;
  for (const JobId job : *jobs) {
    const Result<Reply> reply = remote->Ask({op::Reap{job}});
    // One of many may have ended meanwhile, by itself or with another.
    if (!arguments.Has("--all") || !reply.Is(ENOENT)) SHMWARDEN_TRY(reply);
    workers += reply.ok() ? ReadPids(reply->line).size() : 0;
  }
  for (const JobId job : *jobs) SHMWARDEN_TRY(AwaitEnd(*remote, job));
  const Result<StatusView> after = remote->GetStatus();
  SHMWARDEN_TRY(after);
  Print(fmt::format("Ended {}; reclaimed {} ({}).\n", Counted(workers, "worker"),
                    Counted(after->reclaimed - before->reclaimed, "object"),
                    HumanBytes(after->reclaimed_bytes - before->reclaimed_bytes)));
  return kSuccess;
}

}  // namespace

Command ReapCommand() {
  return {"reap",
          "End the workers of a job whose main process has gone",
          "They get SIGTERM, and SIGKILL after 2 s. Then the job's objects are reclaimed. A job "
          "whose main process left with status 0 is detached, as a daemon is, and --all leaves it.",
          {{"--all", "", "Every job that is orphaned"},
           {"JOB", "", "As du shows it, or the pid that its main process had"}},
          Reap};
}

}  // namespace shmwarden
