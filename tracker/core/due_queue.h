// The resources that wait to be removed, oldest first. An entry is only a reminder: whether the
// resource is due is asked again when it comes out.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "tracker/core/registry.h"
#include "tracker/core/table.h"

namespace shmwarden {

struct Due {
  RowId resource = 0;
  Cause cause = Cause::kOwnerDied;
  int32_t cause_pid = 0;  // Whose end made it due.
};

class DueQueue {
 public:
  DueQueue(Table& table, Registry& registry) : table_(table), registry_(registry) {}

  // Call it after any change that can end a lifetime.
  void AddIfDue(Resource& resource, int32_t cause_pid);
  void AddAgain(const Due& due);
  void PutBack(std::span<const Due> dues);
  size_t size() const { return waiting_.size(); }

  // The resource of a Due from these three exists, is due and has an identity.
  std::optional<Due> Next();
  // For one that came out earlier, and was put off.
  std::optional<Due> Confirm(const Due& then);
  // Ahead of its turn.
  std::optional<Due> Take(Resource& resource);

 private:
  Table& table_;
  Registry& registry_;
  std::deque<Due> waiting_;
};

}  // namespace shmwarden
