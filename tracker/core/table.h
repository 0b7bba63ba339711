// Holds the processes, jobs and resources, and keeps their links straight. It knows no rule.
// CheckInvariants says what "straight" means.
//
// Whoever changes a field of a row directly must then call Touch, or the change is never saved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tracker/core/entities.h"
#include "tracker/core/hash_index.h"
#include "tracker/core/unsaved_changes.h"

namespace shmwarden {

class Table {
 public:
  // By the name's key, so the resource may have another spelling.
  const Resource* Find(Kind kind, std::string_view name) const;
  const Resource* Find(RowId id) const;
  const Process* FindLive(const ProcessKey& key) const;
  // The youngest that has the pid.
  const Process* FindLive(int32_t pid) const;
  const Job* FindJob(JobId id) const;

  Resource* Find(Kind kind, std::string_view name) {
    return Writable(std::as_const(*this).Find(kind, name));
  }
  Resource* Find(RowId id) { return Writable(std::as_const(*this).Find(id)); }
  Process* FindLive(const ProcessKey& key) { return Writable(std::as_const(*this).FindLive(key)); }
  Job* FindJob(JobId id) { return Writable(std::as_const(*this).FindJob(id)); }
  Process* FindProcess(RowId id);
  // The resources that may be that object under another key.
  std::vector<Resource*> FindLookalikes(const ObjectName& object, const Identity& identity);
  // The first resource for which `is_wanted` holds, of those whose path lies under that one.
  Resource* FindUnder(const std::string& path, const std::function<bool(Resource&)>& is_wanted);

  bool HasAnyUnder(const std::string& path) const;
  // Those that are filed under the job, and those that their owners have brought along from an
  // earlier job, under which they stay filed until that ends.
  std::vector<Resource*> ResourcesOf(const Job& job) const;

  const std::map<RowId, Resource>& resources() const { return resources_; }
  const std::map<ProcessKey, Process*>& live() const { return live_; }
  const std::map<JobId, Job>& jobs() const { return jobs_; }
  // Jobs that have not ended, and have no known member. Only their files can tell.
  const std::set<JobId>& unattended() const { return unattended_; }
  // How many resources are not kept.
  size_t watched() const { return resources_.size() - kept_; }
  size_t in_doubt() const { return in_doubt_; }

  // A row whose id is 0 gets a new one. No resource may have the key already.
  Resource& AddResource(ResourceRow row);
  Process& AddProcess(ProcessRow row);
  // Makes it, or brings it back if it had ended.
  Job& OpenJob(JobId id);
  // The same for the job that stands for a run.
  Job& OpenRun(JobId id);

  // Also files the resource under `job`. Both are null for a resource with only attachers.
  void SetOwner(Resource& resource, Process* owner, Job* job);
  // No other resource may have the new name's key.
  void Respell(Resource& resource, const ObjectName& spelling);
  void SetIdentity(Resource& resource, const Identity& identity);
  void SetKept(Resource& resource, bool kept, Doubt doubt = Doubt::kNone);
  void SetHold(Process& process, Resource& resource, uint32_t count);
  void SetJob(Process& process, Job* job);
  // These two, and the loss of its last resource, free an entity that has ended.
  void End(Process& process, Ending ending);
  void End(Job& job);
  void Erase(Resource& resource, bool object_is_gone);

  void Touch(auto& row) { unsaved_.Touch(row); }
  // For a store that starts empty again.
  void TouchAll();
  UnsavedChanges& unsaved() { return unsaved_; }
  const UnsavedChanges& unsaved() const { return unsaved_; }

  // In between, a process that has ended is not freed, since its resources may be yet to come.
  void BeginLoading() { loading_ = true; }
  void FinishLoading();
  // A stored row may be skipped, but its id must not be given out again.
  void ReserveId(RowId id) { last_id_ = std::max(last_id_, id); }

  // It looks at every row, so it is for tests.
  void CheckInvariants() const;

 private:
  template <typename Row>
  static Row* Writable(const Row* row) {
    return const_cast<Row*>(row);
  }
  void Index(Resource& resource);
  void Unindex(Resource& resource);
  void FreeIfDone(Process& process);
  void FreeIfDone(Job& job);
  void CheckLinks(const Resource& resource) const;
  void CheckLinks(const Process& process) const;
  void CheckLinks(const Job& job) const;

  std::map<RowId, Resource> resources_;
  HashIndex<Resource> by_key_;
  HashIndex<Resource> by_looks_;                          // Those that have an identity.
  std::set<std::pair<std::string_view, RowId>> by_path_;  // Those that are named by one.
  std::unordered_map<RowId, Process> processes_;
  std::map<ProcessKey, Process*> live_;
  std::set<std::pair<JobId, RowId>> ended_by_job_;  // The other processes, by their last jobs.
  std::map<JobId, Job> jobs_;
  std::set<JobId> unattended_;
  RowId last_id_ = 0;
  size_t kept_ = 0;
  size_t in_doubt_ = 0;
  bool loading_ = false;
  UnsavedChanges unsaved_;
};

}  // namespace shmwarden
