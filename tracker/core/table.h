// Holds the processes, jobs and resources, keeps their links straight, and remembers what has
// changed since the last commit. It knows no rule.
//
// A row that is added and erased between two commits never reaches the store.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "schema/rows.h"
#include "tracker/core/entities.h"

namespace shmwarden {

class Table final : public RowSink {
 public:
  Resource* Find(Kind kind, std::string_view name) const;
  Resource* Find(RowId id);
  Process* FindLive(const ProcessKey& key) const;
  Process* FindLive(int32_t pid) const;
  Job* FindJob(JobId id);
  const std::map<RowId, Resource>& resources() const { return resources_; }
  const std::map<ProcessKey, Process*>& live() const { return live_; }
  const std::map<JobId, Job>& jobs() const { return jobs_; }
  // Jobs that have not ended, and have no known member. Only their files can tell.
  const std::set<JobId>& unattended() const { return unattended_; }
  // Resources that are not kept.
  size_t watched() const { return resources_.size() - kept_; }

  // REQUIRES: no resource has that name.
  Resource& AddResource(ResourceRow row);
  Process& AddProcess(ProcessRow row);
  // Makes it, or brings it back if it had ended.
  Job& OpenJob(JobId id);

  // Also files the resource under `job`. Both are null for a resource with only attachers.
  void SetOwner(Resource& resource, Process* owner, Job* job);
  void SetKept(Resource& resource, bool kept);
  void SetHold(Process& process, Resource& resource, uint32_t count);
  void SetJob(Process& process, Job* job);
  // These two, and the loss of its last resource, free an entity that has ended.
  void End(Process& process, Ending ending);
  void End(Job& job);
  // The row of an object that is gone does no harm, so the store may erase it at leisure.
  void Erase(Resource& resource, bool object_is_gone);

  void Touch(Resource& resource) { changed_resources_.Insert(resource); }
  void Touch(Process& process) { changed_processes_.insert(&process); }
  void Touch(Job& job) { changed_jobs_.insert(&job); }

  // All changes, with at most `leisurely` of the erasures that can wait.
  Batch Changes(size_t leisurely) const;
  // REQUIRES: nothing has changed since Changes was called with the same number.
  void MarkSaved(size_t leisurely);
  // For a store that starts empty again.
  void MarkNothingSaved();
  bool HasLeisurelyChanges() const { return !leisurely_erasures_.empty(); }

  void Restore(JobRow row) override;
  void Restore(ProcessRow row) override;
  void Restore(ResourceRow row) override;
  void Restore(HoldRow row) override;
  void FinishRestore();

 private:
  using NameKey = std::pair<Kind, std::string_view>;
  struct ByName {
    using is_transparent = void;
    static NameKey KeyOf(const NameKey& key) { return key; }
    static NameKey KeyOf(const Resource* resource) { return {resource->kind, resource->name}; }
    size_t operator()(const auto& item) const {
      return std::hash<std::string_view>()(KeyOf(item).second);
    }
    bool operator()(const auto& one, const auto& other) const { return KeyOf(one) == KeyOf(other); }
  };
  struct HoldChange {
    uint32_t count;
    bool saved;
  };

  void FreeIfDone(Process& process);
  void FreeIfDone(Job& job);

  std::map<RowId, Resource> resources_;
  std::unordered_set<Resource*, ByName, ByName> by_name_;
  std::unordered_map<RowId, Process> processes_;
  std::map<ProcessKey, Process*> live_;
  std::map<JobId, Job> jobs_;
  std::set<JobId> unattended_;
  RowId last_id_ = 0;
  size_t kept_ = 0;

  ResourceSet<&Resource::changed_slot> changed_resources_;
  std::set<Process*> changed_processes_;
  std::set<Job*> changed_jobs_;
  std::map<std::pair<RowId, RowId>, HoldChange> changed_holds_;
  std::vector<Erasure> erasures_;
  std::deque<RowId> leisurely_erasures_;
};

}  // namespace shmwarden
