#include "tracker/core/table.h"

#include <algorithm>

namespace shmwarden {
namespace {

size_t NameBytes(const Resource& resource) { return resource.name.size() + resource.origin.size(); }

}  // namespace

Resource* Table::Find(Kind kind, std::string_view name) const {
  const auto found = by_name_.find(NameKey{kind, name});
  return found == by_name_.end() ? nullptr : *found;
}

Resource* Table::Find(RowId id) {
  const auto found = resources_.find(id);
  return found == resources_.end() ? nullptr : &found->second;
}

Process* Table::FindLive(const ProcessKey& key) const {
  const auto found = live_.find(key);
  return found == live_.end() ? nullptr : found->second;
}

Process* Table::FindLive(int32_t pid) const {
  const auto after = live_.upper_bound({pid, UINT64_MAX});
  if (after == live_.begin() || std::prev(after)->first.pid != pid) return nullptr;
  return std::prev(after)->second;
}

Job* Table::FindJob(JobId id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Resource& Table::AddResource(ResourceRow row) {
  if (row.id == 0) row.id = ++last_id_;
  Resource& resource = resources_.try_emplace(resources_.end(), row.id)->second;
  static_cast<ResourceRow&>(resource) = std::move(row);
  by_name_.insert(&resource);
  kept_ += resource.kept ? 1 : 0;
  Touch(resource);
  return resource;
}

Process& Table::AddProcess(ProcessRow row) {
  if (row.id == 0) row.id = ++last_id_;
  Process& process = processes_[row.id];
  static_cast<ProcessRow&>(process) = std::move(row);
  if (!process.ended()) live_[process.key] = &process;
  Touch(process);
  return process;
}

Job& Table::OpenJob(JobId id) {
  const auto [found, is_new] = jobs_.try_emplace(id);
  Job& job = found->second;
  job.id = id;
  job.ended = false;
  if (job.members.empty()) unattended_.insert(id);
  if (is_new) Touch(job);
  return job;
}

void Table::SetOwner(Resource& resource, Process* owner, Job* job) {
  Process* const old_owner = std::exchange(resource.owner, owner);
  Job* const old_job = std::exchange(resource.job, job);
  if (old_owner != nullptr) {
    old_owner->owned.Erase(resource);
    old_owner->name_bytes -= NameBytes(resource);
  }
  if (old_job != nullptr) old_job->resources.Erase(resource);
  if (owner != nullptr) {
    owner->owned.Insert(resource);
    owner->name_bytes += NameBytes(resource);
    job->resources.Insert(resource);
  }
  resource.owner_id = owner != nullptr ? owner->id : 0;
  resource.job_id = job != nullptr ? job->id : 0;
  Touch(resource);
  if (old_owner != nullptr) FreeIfDone(*old_owner);
  if (old_job != nullptr) FreeIfDone(*old_job);
}

void Table::SetKept(Resource& resource, bool kept) {
  if (resource.kept == kept) return;
  resource.kept = kept;
  kept ? ++kept_ : --kept_;
  Touch(resource);
}

void Table::SetHold(Process& process, Resource& resource, uint32_t count) {
  const bool held = process.holds.contains(&resource);
  if (!held && count == 0) return;
  if (count == 0) {
    process.holds.erase(&resource);
    process.name_bytes -= resource.name.size();
    std::erase(resource.attachers, &process);
  } else {
    process.holds[&resource] = count;
    if (!held) {
      process.name_bytes += resource.name.size();
      resource.attachers.push_back(&process);
    }
  }
  const auto change =
      changed_holds_.try_emplace({process.id, resource.id}, HoldChange{0, held}).first;
  change->second.count = count;
  if (count == 0 && !change->second.saved) changed_holds_.erase(change);
}

void Table::SetJob(Process& process, Job* job) {
  if (Job* old = std::exchange(process.job, job); old != nullptr) {
    old->members.erase(&process);
    old->last_member = process.key.pid;
    if (old->main == &process) old->main = nullptr;
    if (old->members.empty()) unattended_.insert(old->id);
  }
  if (job == nullptr) return;
  job->members.insert(&process);
  unattended_.erase(job->id);
  if (MainPid(job->id) == process.key.pid) job->main = &process;
  process.job_id = job->id;
  Touch(process);
}

void Table::End(Process& process, Ending ending) {
  SetJob(process, nullptr);
  if (!process.ended()) live_.erase(process.key);
  process.ending = ending;
  Touch(process);
  FreeIfDone(process);
}

void Table::End(Job& job) {
  job.ended = true;
  unattended_.erase(job.id);
  FreeIfDone(job);
}

void Table::Erase(Resource& resource, bool object_is_gone) {
  while (!resource.attachers.empty()) SetHold(*resource.attachers.back(), resource, 0);
  SetOwner(resource, nullptr, nullptr);
  changed_resources_.Erase(resource);
  by_name_.erase(&resource);
  kept_ -= resource.kept ? 1 : 0;
  const RowId id = resource.id;
  if (resource.saved && object_is_gone) leisurely_erasures_.push_back(id);
  if (resource.saved && !object_is_gone) erasures_.push_back({Erasure::kResource, id});
  resources_.erase(id);
}

void Table::FreeIfDone(Process& process) {
  if (!process.ended() || !process.owned.empty()) return;
  const RowId id = process.id;
  if (process.saved) erasures_.push_back({Erasure::kProcess, id});
  changed_processes_.erase(&process);
  processes_.erase(id);
}

void Table::FreeIfDone(Job& job) {
  if (!job.ended || !job.resources.empty()) return;
  const JobId id = job.id;
  if (job.saved) erasures_.push_back({Erasure::kJob, id});
  changed_jobs_.erase(&job);
  jobs_.erase(id);
}

}  // namespace shmwarden
