#include "tracker/core/loader.h"

#include "tracker/core/rules.h"

namespace shmwarden {

void Loader::Restore(JobRow row) {
  Job& job = table_.OpenJob(row.id);
  if (std::exchange(row.ended, false)) ended_jobs_.push_back(row.id);
  static_cast<JobRow&>(job) = std::move(row);
  table_.unsaved().MarkStored(job);
}

void Loader::Restore(ProcessRow row) {
  table_.ReserveId(row.id);
  if (row.id == 0 || (row.ending == Ending::kNone && table_.live().contains(row.key))) {
    return table_.unsaved().EraseRow({Erasure::kProcess, row.id});
  }
  Process& process = table_.AddProcess(std::move(row));
  if (!process.ended()) table_.SetJob(process, &table_.OpenJob(process.job_id));
  table_.unsaved().MarkStored(process);
}

void Loader::Restore(ResourceRow row) {
  table_.ReserveId(row.id);
  const Erasure skipped{Erasure::kResource, row.id};
  if (!IsValid(row.kind) || row.id == 0) return table_.unsaved().EraseRow(skipped);
  // Of two rows with one name, the older is of an object that is gone.
  Resource* older = table_.Find(row.kind, row.name);
  if (older != nullptr && older->kind == row.kind && older->name == row.name)
    table_.Erase(*older, false);
  // So is a row whose owner's row has been erased.
  Process* owner = table_.FindProcess(row.owner_id);
  if (row.owner_id != 0 && owner == nullptr) return table_.unsaved().EraseRow(skipped);

  if (Resource* twin = FindTwin(row)) {
    Merge(*twin, row, owner);
    return table_.unsaved().EraseRow(skipped);
  }
  // An object that is there has the key under another spelling, so this row's is gone.
  if (table_.Find(row.kind, row.name) != nullptr) return table_.unsaved().EraseRow(skipped);
  Resource& resource = table_.AddResource(std::move(row));
  if (owner != nullptr) table_.SetOwner(resource, owner, &table_.OpenJob(resource.job_id));
  table_.unsaved().MarkStored(resource);
}

Resource* Loader::FindTwin(const ResourceRow& row) {
  if (Resource* same_key = table_.Find(row.kind, row.name)) {
    // An expected row has no object to speak for, so it gives way to one that has.
    if (row.identity.known() && !same_key->identity.known()) {
      table_.Erase(*same_key, false);
    } else if (row.identity.known() && registry_.IsSameObject(*same_key, row.identity)) {
      return same_key;
    } else {
      registry_.DropIfGone(*same_key);
    }
  }
  return registry_.FindAlias(row.object(), row.identity);
}

void Loader::Merge(Resource& resource, const ResourceRow& twin, Process* twins_owner) {
  merged_into_[twin.id] = resource.id;
  if (twins_owner == nullptr) return;
  table_.Touch(resource);
  if (resource.owner == nullptr || HeedsLocks(twin.kind))
    registry_.Respell(resource, twin.object());
  if (resource.owner == nullptr) {
    table_.SetOwner(resource, twins_owner, &table_.OpenJob(twin.job_id));
    table_.SetKept(resource, twin.kept, twin.doubt);
    resource.terms = twin.terms;
    resource.made = twin.made;
    resource.count = twin.count;
    return;
  }

  const MergeOutcome outcome = JudgeMerge(resource, twin, *twins_owner);
  // One count says nothing of the other owner, and one exec need not end both claims.
  resource.terms.counted = false;
  resource.terms.seen |= twin.terms.seen;
  resource.terms.ends_at_exec &= twin.terms.ends_at_exec;
  resource.terms.follows_fork |= twin.terms.follows_fork;
  if (outcome == MergeOutcome::kJob) resource.terms.lifetime = Lifetime::kJob;
  if (outcome == MergeOutcome::kLastUser) resource.terms.lifetime = Lifetime::kLastUser;
  if (outcome == MergeOutcome::kKeep) table_.SetKept(resource, true);
  // With a hold, the second owner also keeps `clean` away.
  if (twins_owner != resource.owner && !twins_owner->ended())
    table_.SetHold(*twins_owner, resource, 1);
}

void Loader::Restore(HoldRow row) {
  const auto merged = merged_into_.find(row.resource_id);
  const bool moves = merged != merged_into_.end();
  Process* process = table_.FindProcess(row.process_id);
  Resource* resource = table_.Find(moves ? merged->second : row.resource_id);
  const bool is_usable = process != nullptr && !process->ended() && resource != nullptr;
  if (moves || !is_usable) table_.unsaved().TouchHold({row.process_id, row.resource_id, 0}, true);
  if (!is_usable) return;

  const bool adds_up = moves || process->holds.contains(resource);
  table_.SetHold(*process, *resource, HoldCount(*process, *resource) + row.count);
  // Either way the store has a row now or will get one, which must be erased when the hold goes.
  table_.unsaved().MarkStored(HoldRow{process->id, resource->id});
  if (adds_up)
    table_.unsaved().TouchHold({process->id, resource->id, HoldCount(*process, *resource)}, true);
}

void Loader::Finish(bool whole) {
  for (auto next = table_.resources().begin(); next != table_.resources().end();) {
    Resource& resource = *table_.Find((next++)->first);
    if (resource.owner == nullptr && resource.attachers.empty()) {
      table_.Erase(resource, false);
    } else if (!whole && resource.owner != nullptr &&
               resource.terms.lifetime == Lifetime::kLastUser) {
      // The holds are read last, so they may be missing.
      if (!resource.kept) table_.SetKept(resource, true, Doubt::kRecordLost);
    }
  }
  for (const JobId id : ended_jobs_) {
    if (Job* job = table_.FindJob(id); job != nullptr && job->members.empty()) table_.End(*job);
  }
  table_.FinishLoading();
}

}  // namespace shmwarden
