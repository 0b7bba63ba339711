// The table's side of the store: changes out, and rows back in.
#include <algorithm>

#include "tracker/core/table.h"

namespace shmwarden {

Batch Table::Changes(size_t leisurely) const {
  Batch batch{.erasures = erasures_,
              .processes = {changed_processes_.begin(), changed_processes_.end()},
              .jobs = {changed_jobs_.begin(), changed_jobs_.end()},
              .resources = {changed_resources_.all().begin(), changed_resources_.all().end()}};
  for (size_t index = 0; index < std::min(leisurely, leisurely_erasures_.size()); ++index) {
    batch.erasures.push_back({Erasure::kResource, leisurely_erasures_[index]});
  }
  for (const auto& [ids, change] : changed_holds_) {
    batch.holds.push_back({ids.first, ids.second, change.count});
  }
  return batch;
}

void Table::MarkSaved(size_t leisurely) {
  while (!changed_resources_.empty()) {
    Resource& resource = *changed_resources_.all().back();
    resource.saved = true;
    changed_resources_.Erase(resource);
  }
  for (Process* process : changed_processes_) process->saved = true;
  for (Job* job : changed_jobs_) job->saved = true;
  changed_processes_.clear();
  changed_jobs_.clear();
  changed_holds_.clear();
  erasures_.clear();
  for (; leisurely > 0 && !leisurely_erasures_.empty(); --leisurely)
    leisurely_erasures_.pop_front();
}

void Table::MarkNothingSaved() {
  erasures_.clear();
  leisurely_erasures_.clear();
  changed_holds_.clear();
  for (auto& [id, resource] : resources_) Touch(resource);
  for (auto& [id, job] : jobs_) Touch(job);
  for (auto& [id, process] : processes_) {
    Touch(process);
    for (const auto& [resource, count] : process.holds) {
      changed_holds_[{id, resource->id}] = {count, false};
    }
  }
}

void Table::Restore(JobRow row) {
  Job& job = OpenJob(row.id);
  static_cast<JobRow&>(job) = std::move(row);
  job.saved = true;
  changed_jobs_.erase(&job);
}

void Table::Restore(ProcessRow row) {
  last_id_ = std::max(last_id_, row.id);
  if (row.ending == Ending::kNone && live_.contains(row.key)) {
    erasures_.push_back({Erasure::kProcess, row.id});
    return;
  }
  Process& process = AddProcess(std::move(row));
  if (!process.ended()) SetJob(process, &OpenJob(process.job_id));
  process.saved = true;
  changed_processes_.erase(&process);
}

void Table::Restore(ResourceRow row) {
  last_id_ = std::max(last_id_, row.id);
  // Of two rows with one name, the older is of an object that is gone. So is a row whose owner's
  // row has been erased.
  if (Resource* older = Find(row.kind, row.name)) {
    Process* const owner = older->owner;
    const Ending ending = owner != nullptr ? std::exchange(owner->ending, Ending::kNone) : Ending{};
    Erase(*older, false);
    if (owner != nullptr) owner->ending = ending;  // Not freed: its other rows are yet to come.
  }
  const auto owner = processes_.find(row.owner_id);
  if (!IsValid(row.kind) || (row.owner_id != 0 && owner == processes_.end())) {
    erasures_.push_back({Erasure::kResource, row.id});
    return;
  }
  Resource& resource = AddResource(std::move(row));
  if (resource.owner_id != 0) SetOwner(resource, &owner->second, &OpenJob(resource.job_id));
  resource.saved = true;
  changed_resources_.Erase(resource);
}

void Table::Restore(HoldRow row) {
  const auto process = processes_.find(row.process_id);
  Resource* resource = Find(row.resource_id);
  const std::pair ids(row.process_id, row.resource_id);
  if (process == processes_.end() || process->second.ended() || resource == nullptr) {
    changed_holds_[ids] = {0, true};
    return;
  }
  SetHold(process->second, *resource, row.count);
  changed_holds_.erase(ids);
}

void Table::FinishRestore() {
  for (auto next = resources_.begin(); next != resources_.end();) {
    Resource& resource = (next++)->second;
    if (resource.owner == nullptr && resource.attachers.empty()) Erase(resource, false);
  }
  for (auto next = processes_.begin(); next != processes_.end();) FreeIfDone((next++)->second);
}

}  // namespace shmwarden
