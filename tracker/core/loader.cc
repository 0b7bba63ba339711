#include "tracker/core/loader.h"

namespace shmwarden {

void Loader::Restore(JobRow row) {
  Job& job = table_.OpenJob(row.id);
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
  if (Resource* older = table_.Find(row.kind, row.name)) table_.Erase(*older, false);
  // So is a row whose owner's row has been erased.
  Process* owner = table_.FindProcess(row.owner_id);
  if (row.owner_id != 0 && owner == nullptr) return table_.unsaved().EraseRow(skipped);

  Resource& resource = table_.AddResource(std::move(row));
  if (owner != nullptr) table_.SetOwner(resource, owner, &table_.OpenJob(resource.job_id));
  table_.unsaved().MarkStored(resource);
}

void Loader::Restore(HoldRow row) {
  Process* process = table_.FindProcess(row.process_id);
  Resource* resource = table_.Find(row.resource_id);
  if (process == nullptr || process->ended() || resource == nullptr) {
    return table_.unsaved().TouchHold({row.process_id, row.resource_id, 0}, true);
  }
  table_.SetHold(*process, *resource, row.count);
  table_.unsaved().MarkStored(row);
}

void Loader::Finish(bool whole) {
  for (auto next = table_.resources().begin(); next != table_.resources().end();) {
    Resource& resource = *table_.Find((next++)->first);
    if (resource.owner == nullptr && resource.attachers.empty()) {
      table_.Erase(resource, false);
    } else if (!whole && resource.owner != nullptr &&
               resource.terms.lifetime == Lifetime::kLastUser) {
      // The holds are read last, so they may be missing.
      table_.SetKept(resource, true);
    }
  }
  table_.FinishLoading();
}

}  // namespace shmwarden
