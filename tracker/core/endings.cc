// The lives of processes and jobs.
#include "common/base/text.h"
#include "tracker/core/core.h"

namespace shmwarden {
namespace {

// For a process that has not said which job it belongs to.
JobId JobOfItsOwn(const Process& process) {
  return MakeJobId(process.key.pid, Hash(Concat(process.key.start), process.id + process.image));
}

}  // namespace

void Core::Resume() {
  table_.FinishRestore();
  for (const auto& [key, process] : table_.live()) host_.Watch(key);
  for (const auto& [id, resource] : table_.resources()) {
    if (!resource.identity.known()) expected_.insert(id);
    if (IsDue(resource)) QueueIfDue(*table_.Find(id), resource.owner->key.pid);
  }
}

Process& Core::Enrol(const ProcessKey& key, const Message* join) {
  if (Process* known = table_.FindLive(key)) return *known;
  Process& process = table_.AddProcess(
      {.key = key, .command = join != nullptr ? join->note : host_.CommandOf(key)});
  MoveToJob(process, join != nullptr && join->job != 0 ? join->job : JobOfItsOwn(process));
  host_.Watch(key);
  return process;
}

void Core::Join(Process& process, const Message& message) {
  if (process.image != 0 && process.image != message.image) EndImage(process);
  if (process.image != message.image || process.run != message.run) {
    process.image = message.image;
    process.run = message.run;
    process.command = message.note;
    table_.Touch(process);
  }
  if (message.job != 0 && message.job != process.job_id) MoveToJob(process, message.job);

  Job& job = *process.job;
  const uint16_t flags = job.flags | (message.flags & (kWholeTree | kKillOrphans));
  const bool renames = job.main == &process && job.command != process.command;
  if (renames) job.command = process.command;
  if (std::exchange(job.flags, flags) != flags || renames) table_.Touch(job);
}

void Core::MoveToJob(Process& process, JobId id) {
  Job& job = table_.OpenJob(id);
  table_.SetJob(process, &job);
  if (job.command.empty() && job.main == &process) {
    job.command = process.command;
    table_.Touch(job);
  }
  for (Resource* resource : std::vector(process.owned.all())) {
    table_.SetOwner(*resource, &process, &job);
  }
}

void Core::ProcessDied(const ProcessKey& key) {
  Process* process = table_.FindLive(key);
  if (process == nullptr) return;
  SettleIntent(*process);
  while (!process->holds.empty()) SetHold(*process, *process->holds.begin()->first, 0);
  const Job& job = *process->job;
  if (job.main == process && (job.flags & kKillOrphans) != 0) host_.KillOrphans(job.id);

  const bool owns = !process->owned.empty();
  table_.End(*process, Ending::kDied);
  if (!owns) return;
  for (Resource* resource : process->owned.all()) QueueIfDue(*resource, key.pid);
}

void Core::ImageEnded(const ProcessKey& key, uint64_t image) {
  Process* process = table_.FindLive(key);
  if (process != nullptr && process->image == image) EndImage(*process);
}

// What ends at exec passes to a stand-in for the old image, which has ended. The rest stays.
void Core::EndImage(Process& process) {
  SettleIntent(process);
  while (!process.holds.empty()) SetHold(process, *process.holds.begin()->first, 0);
  Process* old_image = nullptr;
  for (Resource* resource : std::vector(process.owned.all())) {
    if (!resource->Has(kEndsAtExec)) continue;
    if (old_image == nullptr) {
      ProcessRow row = process;
      row.id = 0;
      row.ending = Ending::kExec;
      old_image = &table_.AddProcess(std::move(row));
    }
    table_.SetOwner(*resource, old_image, resource->job);
    QueueIfDue(*resource, process.key.pid);
  }
  const bool leaves = old_image != nullptr || process.owned.empty();
  if (leaves && (process.job->flags & kWholeTree) == 0) {
    MoveToJob(process, JobOfItsOwn(process));
  }
  process.image = 0;
  table_.Touch(process);
}

// The process ended inside a create. If the object came to be, it is registered after the fact.
void Core::SettleIntent(Process& process) {
  if (!process.intent) return;
  Message message = *std::exchange(process.intent, std::nullopt);
  table_.Touch(process);
  const std::optional<Host::Found> found = host_.FindIntended(message, process.key.pid);
  if (!found) return;
  // An object that is still empty is of no use to the rest of its job.
  if (!message.identity.known()) message.lifetime = Lifetime::kCreator;
  message.name = found->name;
  message.identity = found->identity;
  const Result<Resource*> resource = Record(nullptr, message, message.not_before);
  if (resource.ok() && (*resource)->owner == nullptr)
    Own(process, *process.job, **resource, message);
}

void Core::SetHold(Process& process, Resource& resource, uint32_t count) {
  table_.SetHold(process, resource, count);
  if (resource.owner == nullptr && resource.attachers.empty()) return table_.Erase(resource, false);
  QueueIfDue(resource, process.key.pid);
}

void Core::JobFileFreed(JobId id) {
  Job* job = table_.FindJob(id);
  if (job == nullptr || !job->members.empty()) return;
  const bool has_resources = !job->resources.empty();
  table_.End(*job);
  if (!has_resources) return;
  for (Resource* resource : job->resources.all()) QueueIfDue(*resource, job->last_member);
}

}  // namespace shmwarden
