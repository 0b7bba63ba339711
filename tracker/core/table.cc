#include "tracker/core/table.h"

#include <algorithm>

namespace shmwarden {
namespace {

size_t NameBytes(const Resource& resource) { return resource.name.size() + resource.origin.size(); }

uint64_t HashOfKey(const ObjectKey& key) { return std::hash<std::string_view>()(key.name); }

// The stem keeps the hard links of one file apart.
uint64_t HashOfLooks(Kind kind, std::string_view name, const Identity& identity) {
  uint64_t hash = identity.high * 0x9e3779b97f4a7c15 + identity.low;
  // Some file systems ignore the case of a name, so this ignores the bit that makes it.
  for (const char letter : StemOf(kind, name))
    hash = hash * 31 + static_cast<uint8_t>(letter | 0x20);
  return hash;
}

uint64_t HashOfLooks(const Resource& resource) {
  return HashOfLooks(resource.kind, resource.name, resource.identity);
}

}  // namespace

const Resource* Table::Find(Kind kind, std::string_view name) const {
  const ObjectKey key = KeyOf(kind, name);
  return by_key_.Find(HashOfKey(key),
                      [&](const Resource& one) { return KeyOf(one.kind, one.name) == key; });
}

const Resource* Table::Find(RowId id) const {
  const auto found = resources_.find(id);
  return found == resources_.end() ? nullptr : &found->second;
}

const Process* Table::FindLive(const ProcessKey& key) const {
  const auto found = live_.find(key);
  return found == live_.end() ? nullptr : found->second;
}

const Process* Table::FindLive(int32_t pid) const {
  const auto after = live_.upper_bound({pid, UINT64_MAX});
  if (after == live_.begin() || std::prev(after)->first.pid != pid) return nullptr;
  return std::prev(after)->second;
}

const Job* Table::FindJob(JobId id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Process* Table::FindProcess(RowId id) {
  const auto found = processes_.find(id);
  return found == processes_.end() ? nullptr : &found->second;
}

std::vector<Resource*> Table::FindLookalikes(const ObjectName& object, const Identity& identity) {
  std::vector<Resource*> lookalikes;
  by_looks_.Find(HashOfLooks(object.kind, object.name, identity), [&](Resource& one) {
    if (one.identity == identity) lookalikes.push_back(&one);
    return false;
  });
  return lookalikes;
}

Resource* Table::FindUnder(const std::string& path,
                           const std::function<bool(Resource&)>& is_wanted) {
  const std::string start = path + '/';
  for (auto next = by_path_.lower_bound({start, 0});
       next != by_path_.end() && next->first.starts_with(start); ++next) {
    if (Resource* resource = Find(next->second); is_wanted(*resource)) return resource;
  }
  return nullptr;
}

bool Table::HasAnyUnder(const std::string& path) const {
  const std::string start = path + '/';
  const auto first = by_path_.lower_bound({start, 0});
  return first != by_path_.end() && first->first.starts_with(start);
}

void Table::Index(Resource& resource) {
  SHMWARDEN_CHECK(Find(resource.kind, resource.name) == nullptr);
  by_key_.Insert(HashOfKey(KeyOf(resource.kind, resource.name)), resource);
  if (resource.identity.known()) by_looks_.Insert(HashOfLooks(resource), resource);
  if (IsNamedByPath(resource.kind)) by_path_.emplace(resource.name, resource.id);
}

void Table::Unindex(Resource& resource) {
  by_key_.Erase(HashOfKey(KeyOf(resource.kind, resource.name)), resource);
  if (resource.identity.known()) by_looks_.Erase(HashOfLooks(resource), resource);
  if (IsNamedByPath(resource.kind)) by_path_.erase({resource.name, resource.id});
}

std::vector<Resource*> Table::ResourcesOf(const Job& job) const {
  std::vector<Resource*> found = job.resources.all();
  const auto add_brought_by = [&](const Process& owner) {
    std::ranges::copy_if(owner.owned.all(), std::back_inserter(found),
                         [&](const Resource* one) { return one->job != &job; });
  };
  for (const Process* member : job.members) add_brought_by(*member);
  for (auto next = ended_by_job_.lower_bound({job.id, 0});
       next != ended_by_job_.end() && next->first == job.id; ++next) {
    add_brought_by(processes_.at(next->second));
  }
  return found;
}

Resource& Table::AddResource(ResourceRow row) {
  if (row.id == 0) row.id = ++last_id_;
  Resource& resource = resources_.try_emplace(resources_.end(), row.id)->second;
  static_cast<ResourceRow&>(resource) = std::move(row);
  Index(resource);
  kept_ += resource.kept ? 1 : 0;
  in_doubt_ += resource.doubt != Doubt::kNone ? 1 : 0;
  Touch(resource);
  return resource;
}

Process& Table::AddProcess(ProcessRow row) {
  if (row.id == 0) row.id = ++last_id_;
  Process& process = processes_[row.id];
  static_cast<ProcessRow&>(process) = std::move(row);
  if (process.ended()) {
    ended_by_job_.emplace(process.job_id, process.id);
  } else {
    live_[process.key] = &process;
  }
  Touch(process);
  return process;
}

Job& Table::OpenJob(JobId id) {
  const auto [found, is_new] = jobs_.try_emplace(id);
  Job& job = found->second;
  job.id = id;
  const bool had_ended = std::exchange(job.ended, false);
  if (job.members.empty()) unattended_.insert(id);
  if (is_new || had_ended) Touch(job);
  return job;
}

Job& Table::OpenRun(JobId id) {
  Job& job = OpenJob(id);
  if (!std::exchange(job.is_run, true)) Touch(job);
  return job;
}

void Table::SetOwner(Resource& resource, Process* owner, Job* job) {
  SHMWARDEN_CHECK((owner == nullptr) == (job == nullptr));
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

void Table::Respell(Resource& resource, const ObjectName& spelling) {
  const auto recharge = [&](Process* process) {
    process->name_bytes += spelling.name.size() - resource.name.size();
  };
  if (resource.owner != nullptr) recharge(resource.owner);
  std::ranges::for_each(resource.attachers, recharge);
  Unindex(resource);
  resource.kind = spelling.kind;
  resource.name = spelling.name;
  Index(resource);
  Touch(resource);
}

void Table::SetIdentity(Resource& resource, const Identity& identity) {
  SHMWARDEN_CHECK(!resource.identity.known() && identity.known());
  resource.identity = identity;
  by_looks_.Insert(HashOfLooks(resource), resource);
  Touch(resource);
}

void Table::SetKept(Resource& resource, bool kept, Doubt doubt) {
  SHMWARDEN_CHECK(kept || doubt == Doubt::kNone);
  resource.objection.reset();
  if (resource.kept == kept && resource.doubt == doubt) return;
  if (resource.kept != kept) kept ? ++kept_ : --kept_;
  if ((resource.doubt == Doubt::kNone) != (doubt == Doubt::kNone))
    doubt != Doubt::kNone ? ++in_doubt_ : --in_doubt_;
  resource.kept = kept;
  resource.doubt = doubt;
  Touch(resource);
}

void Table::SetHold(Process& process, Resource& resource, uint32_t count) {
  const bool held = process.holds.contains(&resource);
  if (!held && count == 0) return;
  SHMWARDEN_CHECK(!process.ended());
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
  unsaved_.TouchHold({process.id, resource.id, count}, held);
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
  job->is_unclear = false;
  unattended_.erase(job->id);
  if (MainPid(job->id) == process.key.pid) job->main = &process;
  process.job_id = job->id;
  Touch(process);
}

void Table::End(Process& process, Ending ending) {
  SHMWARDEN_CHECK(!process.ended() && process.holds.empty());
  SetJob(process, nullptr);
  live_.erase(process.key);
  ended_by_job_.emplace(process.job_id, process.id);
  process.ending = ending;
  Touch(process);
  FreeIfDone(process);
}

void Table::End(Job& job) {
  SHMWARDEN_CHECK(job.members.empty());
  job.ended = true;
  unattended_.erase(job.id);
  Touch(job);
  FreeIfDone(job);
}

void Table::Erase(Resource& resource, bool object_is_gone) {
  while (!resource.attachers.empty()) SetHold(*resource.attachers.back(), resource, 0);
  SetOwner(resource, nullptr, nullptr);
  unsaved_.Erase(resource, object_is_gone);
  Unindex(resource);
  kept_ -= resource.kept ? 1 : 0;
  in_doubt_ -= resource.doubt != Doubt::kNone ? 1 : 0;
  resources_.erase(RowId(resource.id));
}

void Table::FreeIfDone(Process& process) {
  if (loading_ || !process.ended() || !process.owned.empty()) return;
  unsaved_.Erase(process);
  ended_by_job_.erase({process.job_id, process.id});
  processes_.erase(RowId(process.id));
}

void Table::FreeIfDone(Job& job) {
  if (!job.ended || !job.resources.empty()) return;
  unsaved_.Erase(job);
  jobs_.erase(JobId(job.id));
}

void Table::TouchAll() {
  unsaved_.DropErasures();
  for (auto& [id, resource] : resources_) Touch(resource);
  for (auto& [id, job] : jobs_) Touch(job);
  for (auto& [id, process] : processes_) {
    Touch(process);
    for (const auto& [resource, count] : process.holds)
      unsaved_.TouchHold({id, resource->id, count}, false);
  }
}

void Table::FinishLoading() {
  loading_ = false;
  for (auto next = processes_.begin(); next != processes_.end();) FreeIfDone((next++)->second);
}

void Table::CheckInvariants() const {
  size_t kept = 0;
  size_t identified = 0;
  size_t paths = 0;
  for (const auto& [id, resource] : resources_) {
    SHMWARDEN_CHECK(id == resource.id && id <= last_id_);
    CheckLinks(resource);
    kept += resource.kept ? 1 : 0;
    identified += resource.identity.known() ? 1 : 0;
    paths += IsNamedByPath(resource.kind) ? 1 : 0;
  }
  SHMWARDEN_CHECK(kept == kept_ && by_key_.size() == resources_.size() &&
                  by_looks_.size() == identified && by_path_.size() == paths);
  for (const auto& [id, process] : processes_) CheckLinks(process);
  for (const auto& [key, process] : live_)
    SHMWARDEN_CHECK(key == process->key && !process->ended());
  SHMWARDEN_CHECK(live_.size() + ended_by_job_.size() == processes_.size());
  for (const auto& [id, job] : jobs_) CheckLinks(job);
  for (const JobId id : unattended_) SHMWARDEN_CHECK(jobs_.contains(id));
}

void Table::CheckLinks(const Resource& resource) const {
  SHMWARDEN_CHECK(Find(resource.kind, resource.name) == &resource);
  for (const Process* attacher : resource.attachers)
    SHMWARDEN_CHECK(attacher->holds.contains(Writable(&resource)));
  if (resource.owner == nullptr) {
    SHMWARDEN_CHECK(resource.job == nullptr && resource.owner_id == 0 && resource.job_id == 0);
    SHMWARDEN_CHECK(!resource.attachers.empty() && !resource.kept);
    return;
  }
  SHMWARDEN_CHECK(resource.owner->id == resource.owner_id &&
                  resource.owner->owned.Contains(resource));
  SHMWARDEN_CHECK(FindJob(resource.job_id) == resource.job &&
                  resource.job->resources.Contains(resource));
  SHMWARDEN_CHECK(resource.terms.lifetime != Lifetime::kDefault);
}

void Table::CheckLinks(const Process& process) const {
  size_t name_bytes = 0;
  for (const Resource* resource : process.owned.all()) {
    SHMWARDEN_CHECK(resource->owner == &process);
    name_bytes += NameBytes(*resource);
  }
  for (const auto& [resource, count] : process.holds) {
    SHMWARDEN_CHECK(count > 0 && std::ranges::count(resource->attachers, &process) == 1);
    name_bytes += resource->name.size();
  }
  SHMWARDEN_CHECK(name_bytes == process.name_bytes);
  if (process.ended()) {
    SHMWARDEN_CHECK(process.job == nullptr && process.holds.empty() && !process.owned.empty());
    SHMWARDEN_CHECK(ended_by_job_.contains({process.job_id, process.id}));
    return;
  }
  SHMWARDEN_CHECK(FindLive(process.key) == &process && FindJob(process.job_id) == process.job);
  SHMWARDEN_CHECK(process.job->members.contains(Writable(&process)));
}

void Table::CheckLinks(const Job& job) const {
  for (const Process* member : job.members) SHMWARDEN_CHECK(member->job == &job);
  for (const Resource* resource : job.resources.all()) SHMWARDEN_CHECK(resource->job == &job);
  SHMWARDEN_CHECK(job.main == nullptr || job.members.contains(job.main));
  SHMWARDEN_CHECK(unattended_.contains(job.id) == (!job.ended && job.members.empty()));
  SHMWARDEN_CHECK(!job.ended || (job.members.empty() && !job.resources.empty()));
}

}  // namespace shmwarden
