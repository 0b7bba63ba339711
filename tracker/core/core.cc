#include "tracker/core/core.h"

#include "common/base/overloaded.h"
#include "tracker/core/loader.h"

namespace shmwarden {

Resource& Core::Existing(RowId id) {
  Resource* resource = table_.Find(id);
  SHMWARDEN_CHECK(resource != nullptr);
  return *resource;
}

void Core::Load(const std::function<bool(RowSink&)>& read) {
  SHMWARDEN_CHECK(table_.resources().empty() && table_.jobs().empty());
  Loader loader(table_, registry_);
  loader.Finish(read(loader));
  registry_.FindExpected();
  for (const auto& [key, process] : table_.live()) listener_.Watch(key);
  for (const auto& [id, resource] : table_.resources()) {
    if (IsDue(resource)) due_.AddIfDue(Existing(id), resource.owner->key.pid);
  }
}

Status Core::Apply(const ProcessKey& sender, const Change& change, SystemTime time) {
  Process& process = processes_.Enrol(sender, std::get_if<op::Join>(&change));
  Status status;
  std::visit(
      Overloaded{
          [&](const op::Join& join) { processes_.Join(process, join); },
          [&](const op::Intend& intend) { processes_.SetIntent(process, intend); },
          [&](const op::CancelIntent&) {
            if (process.intent) sparing_.Count();
            processes_.SetIntent(process, std::nullopt);
          },
          [&](const op::Register& claim) {
            if (claim.made) processes_.SetIntent(process, std::nullopt);
            process.intent_in_doubt &= !claim.made;
            status = ownership_.Register(process, claim, time);
          },
          [&](const op::Attach& attach) { status = ownership_.Attach(process, attach, time); },
          [&](const op::Adopt& adopt) { status = ownership_.Adopt(process, adopt, time); },
          [&](const op::Unregister& done) {
            ownership_.Unregister(&process, *process.job, done, Attaches::kOnRecord);
          },
          [&](const op::Detach& detach) { ownership_.Detach(process, detach); },
          [&](const op::Forget& forget) { ownership_.Forget(process, forget); },
          [&](const op::Share& share) { sharing_.Share(process, share); },
          [&](const op::ShareAll& share) {
            sharing_.ShareAll(process, share);
            if (!share.leaving) return;
            rulings_.NoteLeaving(process);
            processes_.NoteExitStatus(process, share.succeeded);
          },
          [&](const op::CountDown& down) { ownership_.CountDown(sender.pid, down); },
      },
      change);
  return status;
}

Status Core::Transfer(const ProcessKey& sender, const op::Transfer& transfer,
                      const ProcessKey& heir) {
  const Result<Resource*> resource =
      ownership_.FindTransferable(processes_.Enrol(sender), transfer);
  SHMWARDEN_TRY(resource);
  return ownership_.Transfer(**resource, processes_.Enrol(heir), transfer);
}

void Core::ApplyFromWorker(JobId job_id, const WorkerChange& change, bool born_in_job,
                           SystemTime time) {
  Job& job = table_.OpenJob(job_id);
  NoteLinesOf(job_id);
  std::visit(Overloaded{
                 [&](const op::Register& claim) {
                   ownership_.RegisterForJob(job, claim, born_in_job, time);
                 },
                 [&](const op::Unregister& done) {
                   ownership_.Unregister(nullptr, job, done, Attaches::kUnseen);
                 },
                 [&](const op::CountDown& down) { ownership_.CountDown(0, down); },
             },
             change);
}

void Core::NoteLinesOf(JobId id) {
  Job* job = table_.FindJob(id);
  if (job != nullptr && !std::exchange(job->has_lines, true)) table_.Touch(*job);
}

void Core::UnregisterFor(JobId id, const op::Unregister& unregister, Attaches attaches) {
  if (const Job* job = table_.FindJob(id))
    ownership_.Unregister(nullptr, *job, unregister, attaches);
}

bool Core::Refresh(RowId id) {
  Resource& resource = Existing(id);
  return IsDue(resource) ? !registry_.IsGone(resource) : !registry_.DropIfGone(resource);
}

const Resource* Core::FindOwnedInside(Kind kind, const std::string& name) {
  if (!IsNamedByPath(kind)) return nullptr;
  const Resource* outer = table_.Find(kind, name);
  return table_.FindUnder(name, [&](Resource& inner) {
    return !GoesAlong(inner, outer) && registry_.Bind(inner) && !registry_.IsGone(inner);
  });
}

void Core::RecordsLost(const ProcessKey& key) {
  if (Process* process = table_.FindLive(key)) sparing_.KeepAllInReach(*process);
}

void Core::RecordsLostIn(JobId id) {
  if (const Job* job = table_.FindJob(id)) sparing_.KeepAllOf(*job, Doubt::kRecordLost);
}

void Core::DropStaleIntents() {
  for (const auto& [key, process] : table_.live()) {
    if (process->intent && !process->intent->identity.known())
      processes_.SetIntent(*process, std::nullopt);
  }
}

void Core::ProcessDied(const ProcessKey& key) {
  if (Process* process = table_.FindLive(key)) processes_.Die(*process);
}

void Core::ImageEnded(const ProcessKey& key, uint64_t image) {
  // The next image's join may have told us already.
  Process* process = table_.FindLive(key);
  if (process != nullptr && process->image == image) processes_.EndImage(*process);
}

void Core::JobFileFreed(JobId id) {
  if (Job* job = table_.FindJob(id)) processes_.EndJobIfEmpty(*job);
}

// Its last lines are lost with it.
void Core::JobFileLost(JobId id) {
  Job* job = table_.FindJob(id);
  if (job != nullptr && job->has_lines && job->members.empty())
    sparing_.KeepAllOf(*job, Doubt::kJobUnknown);
}

void Core::JobIsUnclear(JobId id) {
  if (Job* job = table_.FindJob(id)) job->is_unclear = true;
}

void Core::JobFileOutlived(JobId id) {
  Job* job = table_.FindJob(id);
  if (job != nullptr && !std::exchange(job->outlives_file, true)) table_.Touch(*job);
}

void Core::Wait(RowId id, std::string why) {
  Existing(id).objection = std::make_unique<std::string>(std::move(why));
}

void Core::Spare(RowId id, std::string why) {
  rulings_.Spare(Existing(id));
  Wait(id, std::move(why));
}

void Core::KeepInDoubt(RowId id, Doubt doubt, std::string why) {
  if (Existing(id).kept) return;
  sparing_.KeepInDoubt(Existing(id), doubt);
  if (!why.empty()) Wait(id, std::move(why));
}

}  // namespace shmwarden
