#include "tracker/core/processes.h"

#include "common/base/text.h"
#include "tracker/core/rules.h"

namespace shmwarden {
namespace {

// For a process that has not said which job it belongs to.
JobId JobOfItsOwn(const Process& process) {
  return MakeJobId(process.key.pid,
                   Hash(std::to_string(process.key.start), process.id + process.image));
}

}  // namespace

Process& Processes::Enrol(const ProcessKey& key, const op::Join* join) {
  if (Process* known = table_.FindLive(key)) return *known;
  Process& process =
      table_.AddProcess({.key = key,
                         .command = join != nullptr ? join->command : host_.CommandOf(key),
                         .placement = join != nullptr ? join->placement : host_.PlacementOf(key)});
  join != nullptr && join->job != 0 ? MoveToJob(process, join->job) : MoveToJobOfItsOwn(process);
  listener_.Watch(key);
  return process;
}

void Processes::Join(Process& process, const op::Join& join) {
  if (process.image != 0 && process.image != join.image) EndImage(process);
  if (process.image != join.image || process.run != join.run ||
      process.placement != join.placement) {
    process.image = join.image;
    process.run = join.run;
    process.command = join.command;
    process.placement = join.placement;
    table_.Touch(process);
  }
  if (join.job != 0 && join.job != process.job_id) MoveToJob(process, join.job);

  // What any member says of the job stands, whatever the others say.
  Job& job = *process.job;
  JobRow updated = job;
  updated.whole_tree |= join.whole_tree;
  updated.kill_orphans |= join.kill_orphans;
  if (job.main == &process) updated.command = process.command;
  if (updated == job) return;
  static_cast<JobRow&>(job) = std::move(updated);
  table_.Touch(job);
}

void Processes::NoteExitStatus(const Process& process, bool succeeded) {
  Job& job = *process.job;
  if (job.main == &process && std::exchange(job.main_succeeded, succeeded) != succeeded)
    table_.Touch(job);
}

void Processes::SetIntent(Process& process, std::optional<op::Intend> intent) {
  if (!process.intent && !intent) return;
  process.intent = std::move(intent);
  table_.Touch(process);
}

void Processes::MoveToJob(Process& process, JobId id) {
  Job& job = table_.OpenJob(id);
  Job* const left = process.job;
  // A successor that missed this would file what the process makes next under the wrong job.
  if (left != nullptr) sparing_.Count();
  table_.SetJob(process, &job);
  if (job.command.empty() && job.main == &process) {
    job.command = process.command;
    table_.Touch(job);
  }
  for (Resource* resource : std::vector(process.owned.all())) {
    if (IsOnlyRuled(*resource) && resource->job->is_run) continue;
    if (resource->terms.lifetime != Lifetime::kJob || resource->job->has_no_file ||
        resource->job->ended) {
      table_.SetOwner(*resource, &process, &job);
    } else if (left == resource->job || left->has_no_file) {
      continue;
    } else if (&job == resource->job) {
      // The owner is back in the first job, so the two change places.
      table_.SetOwner(*resource, &process, left);
    } else {
      // A record has room for two jobs, and this is the third.
      sparing_.KeepInDoubt(*resource, Doubt::kJobUnknown);
    }
  }
}

void Processes::MoveToJobOfItsOwn(Process& process) {
  MoveToJob(process, JobOfItsOwn(process));
  process.job->has_no_file = true;
  table_.Touch(*process.job);
}

void Processes::Die(Process& process) {
  rulings_.NoteDeath(process);
  sharing_.TakeBackIfAlone(process);
  ownership_.SettleIntent(process);
  ownership_.DropHolds(process);
  const Job& job = *process.job;
  if (job.main == &process && job.kill_orphans) listener_.KillOrphans(job.id);

  // If it owns nothing, its end frees it.
  const bool owns = !process.owned.empty();
  table_.End(process, Ending::kDied);
  if (!owns) return;
  for (Resource* resource : process.owned.all()) due_.AddIfDue(*resource, process.key.pid);
}

// What ends at exec passes to a stand-in for the old image, which has ended. The rest stays.
void Processes::EndImage(Process& process) {
  // An exec is always the program's own choice, so it need not be announced.
  sharing_.ShareAll(process, {.leaving = true});
  rulings_.NoteLeaving(process);
  sharing_.TakeBackIfAlone(process);
  ownership_.SettleIntent(process);
  ownership_.DropHolds(process);
  Process* old_image = nullptr;
  for (Resource* resource : std::vector(process.owned.all())) {
    if (!resource->terms.ends_at_exec) continue;
    if (old_image == nullptr) {
      ProcessRow row = process;
      row.id = 0;
      row.ending = Ending::kExec;
      old_image = &table_.AddProcess(std::move(row));
    }
    table_.SetOwner(*resource, old_image, resource->job);
    due_.AddIfDue(*resource, process.key.pid);
  }
  // The new program is no worker of the old job. But one that only carries objects across the exec,
  // or that is part of a whole tree, keeps its job alive.
  const bool leaves = old_image != nullptr || process.owned.empty();
  if (leaves && !process.job->whole_tree) MoveToJobOfItsOwn(process);
  process.image = 0;
  table_.Touch(process);
}

void Processes::EndJobIfEmpty(Job& job) {
  if (!job.members.empty()) return;
  for (Resource* resource : std::vector(job.resources.all())) {
    Job* next = table_.FindJob(resource->owner->job_id);
    if (next != nullptr && next != &job && !next->ended)
      table_.SetOwner(*resource, resource->owner, next);
  }
  // If it has no resources, its end frees it.
  const bool has_resources = !job.resources.empty();
  table_.End(job);
  if (!has_resources) return;
  for (Resource* resource : job.resources.all()) due_.AddIfDue(*resource, job.last_member);
}

}  // namespace shmwarden
