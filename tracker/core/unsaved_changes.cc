#include "tracker/core/unsaved_changes.h"

#include <algorithm>

namespace shmwarden {

void UnsavedChanges::Touch(Resource& resource) {
  collected_.reset();
  resources_.Insert(resource);
}

void UnsavedChanges::Touch(Process& process) {
  collected_.reset();
  processes_.insert(&process);
}

void UnsavedChanges::Touch(Job& job) {
  collected_.reset();
  jobs_.insert(&job);
}

void UnsavedChanges::TouchHold(const HoldRow& hold, bool is_stored) {
  collected_.reset();
  const auto change =
      holds_.try_emplace({hold.process_id, hold.resource_id}, HoldChange{0, is_stored}).first;
  change->second.count = hold.count;
  if (hold.count == 0 && !change->second.is_stored) holds_.erase(change);
}

void UnsavedChanges::Erase(Resource& resource, bool object_is_gone) {
  collected_.reset();
  resources_.Erase(resource);
  if (!resource.saved) return;
  object_is_gone ? leisurely_erasures_.push_back(resource.id)
                 : EraseRow({Erasure::kResource, resource.id});
}

void UnsavedChanges::Erase(Process& process) {
  collected_.reset();
  processes_.erase(&process);
  if (process.saved) EraseRow({Erasure::kProcess, process.id});
}

void UnsavedChanges::Erase(Job& job) {
  collected_.reset();
  jobs_.erase(&job);
  if (job.saved) EraseRow({Erasure::kJob, job.id});
}

void UnsavedChanges::EraseRow(Erasure row) {
  collected_.reset();
  erasures_.push_back(row);
}

void UnsavedChanges::MarkStored(Resource& resource) {
  resource.saved = true;
  resources_.Erase(resource);
}

void UnsavedChanges::MarkStored(Process& process) {
  process.saved = true;
  processes_.erase(&process);
}

void UnsavedChanges::MarkStored(Job& job) {
  job.saved = true;
  jobs_.erase(&job);
}

void UnsavedChanges::MarkStored(const HoldRow& hold) {
  holds_.erase({hold.process_id, hold.resource_id});
}

Batch UnsavedChanges::Collect(size_t leisurely) {
  Batch batch{.erasures = erasures_,
              .processes = {processes_.begin(), processes_.end()},
              .jobs = {jobs_.begin(), jobs_.end()},
              .resources = {resources_.all().begin(), resources_.all().end()}};
  collected_ = std::min(leisurely, leisurely_erasures_.size());
  for (size_t index = 0; index < *collected_; ++index) {
    batch.erasures.push_back({Erasure::kResource, leisurely_erasures_[index]});
  }
  for (const auto& [ids, change] : holds_)
    batch.holds.push_back({ids.first, ids.second, change.count});
  return batch;
}

void UnsavedChanges::MarkSaved() {
  SHMWARDEN_CHECK(collected_.has_value());
  while (!resources_.empty()) MarkStored(*resources_.all().back());
  while (!processes_.empty()) MarkStored(**processes_.begin());
  while (!jobs_.empty()) MarkStored(**jobs_.begin());
  holds_.clear();
  erasures_.clear();
  leisurely_erasures_.erase(leisurely_erasures_.begin(),
                            leisurely_erasures_.begin() + static_cast<ptrdiff_t>(*collected_));
  collected_.reset();
}

void UnsavedChanges::DropErasures() {
  collected_.reset();
  erasures_.clear();
  leisurely_erasures_.clear();
  holds_.clear();
}

}  // namespace shmwarden
