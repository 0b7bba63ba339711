// The stored rows, linked to each other.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "schema/rows.h"

namespace shmwarden {

struct Process;
struct Job;

inline constexpr uint32_t kNoSlot = UINT32_MAX;

struct Resource : ResourceRow {
  Process* owner = nullptr;
  Job* job = nullptr;  // Set whenever `owner` is.
  std::vector<Process*> attachers;
  uint32_t owner_slot = kNoSlot;
  uint32_t job_slot = kNoSlot;
  uint32_t changed_slot = kNoSlot;
  bool saved = false;   // The store has a row for it.
  bool queued = false;  // It is in the DueQueue.
  // What the gate last said against its removal. It is null for nearly all.
  std::unique_ptr<const std::string> objection;
};

// An unordered set that costs 12 bytes a member: each resource remembers its own place.
template <uint32_t Resource::*Slot>
class ResourceSet {
 public:
  void Insert(Resource& resource) {
    if (resource.*Slot != kNoSlot) return;
    resource.*Slot = static_cast<uint32_t>(members_.size());
    members_.push_back(&resource);
  }

  void Erase(Resource& resource) {
    const uint32_t slot = resource.*Slot;
    if (slot == kNoSlot) return;
    members_[slot] = members_.back();
    members_[slot]->*Slot = slot;
    members_.pop_back();
    resource.*Slot = kNoSlot;
  }

  bool Contains(const Resource& resource) const {
    return resource.*Slot < size() && members_[resource.*Slot] == &resource;
  }
  const std::vector<Resource*>& all() const { return members_; }
  size_t size() const { return members_.size(); }
  bool empty() const { return members_.empty(); }

 private:
  std::vector<Resource*> members_;
};

struct Process : ProcessRow {
  Job* job = nullptr;  // Null once it has ended.
  ResourceSet<&Resource::owner_slot> owned;
  std::unordered_map<Resource*, uint32_t> holds;  // How often it has attached to each.
  size_t name_bytes = 0;                          // Of all that it owns or holds.
  bool saved = false;
  // A record was lost that may be about the create that it has under way.
  bool intent_in_doubt = false;

  bool ended() const { return ending != Ending::kNone; }
};

inline uint32_t HoldCount(const Process& process, Resource& resource) {
  const auto held = process.holds.find(&resource);
  return held == process.holds.end() ? 0 : held->second;
}

struct Job : JobRow {
  std::unordered_set<Process*> members;
  Process* main = nullptr;
  ResourceSet<&Resource::job_slot> resources;
  int32_t last_member = 0;
  bool is_unclear = false;  // Its file is lost, and a process that we cannot examine may be in it.
  bool saved = false;

  bool is_plain_run() const { return is_run && !whole_tree; }
  bool orphaned() const { return !ended && main == nullptr && !is_plain_run(); }
  bool detached() const { return orphaned() && main_succeeded; }
};

}  // namespace shmwarden
