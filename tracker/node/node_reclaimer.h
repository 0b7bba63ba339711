// Has the objects of cgroups that have ended removed. The node removes nothing itself: for each
// user it starts a task, which asks that user's tracker.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "tracker/machine/user_task.h"
#include "tracker/node/object_table.h"

namespace shmwarden {

// The word by which a task knows what it is for.
inline constexpr const char* kReclaimTask = "reclaim";

class NodeReclaimer {
 public:
  // The globs are for names in /dev/shm.
  NodeReclaimer(std::vector<std::string> globs, const ObjectTable& table, JobCgroups& cgroups)
      : globs_(std::move(globs)), table_(table), cgroups_(cgroups) {}

  bool reclaims() const { return !globs_.empty(); }

  // A few times a second. The table must have all events up to that time.
  void Tick(SteadyTime events_seen_until);
  // Whenever one of `outputs` is readable, and at each tick.
  void AdvanceTasks();
  std::vector<int> outputs() const;

  // Fills in when that object goes, or why not.
  void AddOutlook(const std::string& name, const NodeObject& object, MakerView& view) const;
  uint64_t reclaimed() const { return reclaimed_; }
  uint64_t reclaimed_bytes() const { return reclaimed_bytes_; }

 private:
  struct Attempt {
    Identity identity;
    uint32_t uid = 0;
    bool is_under_way = false;
    SteadyTime next_at;  // kNever once the user's tracker has refused for good.
    Duration back_off = 0s;
    std::string why;
  };
  struct Running {
    Running(uint32_t uid, const std::string& orders)
        : task(uid, {{kReclaimTask}, kTimeToWork, orders}) {}
    UserTask task;
    const SteadyTime started = SteadyNow();
    uint64_t removed = 0;
    uint64_t bytes = 0;
  };

  bool IsNamed(const std::string& name) const;
  bool IsDue(const std::string& name, const NodeObject& object) const;
  bool HasOutlivedItsJobs(const std::string& name, const NodeObject& object) const;
  void FindDue();
  void StartTasks();
  void TakeOutcome(uint32_t uid, Running& running, const ReclaimOutcome& outcome);
  void EndTask(uint32_t uid, const Running& running, const Status& status);
  static void PutOff(Attempt& attempt, std::string_view why);

  const std::vector<std::string> globs_;
  const ObjectTable& table_;
  JobCgroups& cgroups_;
  SteadyTime events_seen_until_;
  std::vector<uint64_t> ended_;  // The cgroups at the last search, by inode.
  bool has_any_ended_ = false;
  uint64_t searched_version_ = 0;
  SteadyTime searched_at_;
  std::unordered_map<std::string, Attempt> due_;
  std::map<uint32_t, Running> running_;
  std::map<uint32_t, SteadyTime> rests_until_;
  uint64_t reclaimed_ = 0;
  uint64_t reclaimed_bytes_ = 0;
};

}  // namespace shmwarden
