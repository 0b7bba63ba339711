#include "tracker/core/due_queue.h"

#include "tracker/core/rules.h"

namespace shmwarden {

void DueQueue::AddIfDue(Resource& resource, int32_t cause_pid) {
  if (resource.queued || !IsDue(resource)) return;
  resource.queued = true;
  waiting_.push_back({resource.id, CauseOf(resource), cause_pid});
}

void DueQueue::AddAgain(const Due& due) {
  Resource* resource = table_.Find(due.resource);
  if (resource != nullptr && !std::exchange(resource->queued, true)) waiting_.push_back(due);
}

void DueQueue::PutBack(std::span<const Due> dues) {
  for (auto due = dues.rbegin(); due != dues.rend(); ++due) {
    Resource* resource = table_.Find(due->resource);
    if (resource != nullptr && !std::exchange(resource->queued, true)) waiting_.push_front(*due);
  }
}

std::optional<Due> DueQueue::Next() {
  while (!waiting_.empty()) {
    const Due then = waiting_.front();
    waiting_.pop_front();
    if (Resource* resource = table_.Find(then.resource)) resource->queued = false;
    if (const std::optional<Due> now = Confirm(then)) return now;
  }
  return std::nullopt;
}

std::optional<Due> DueQueue::Confirm(const Due& then) {
  Resource* resource = table_.Find(then.resource);
  const std::optional<Due> now = resource != nullptr ? Take(*resource) : std::nullopt;
  // While it waited, it may have changed hands and fallen due again. If not, the old entry knows
  // better whose end it was.
  return now && now->cause == then.cause && then.cause != Cause::kOwnerDied ? then : now;
}

std::optional<Due> DueQueue::Take(Resource& resource) {
  if (!IsDue(resource)) return std::nullopt;
  if (registry_.Bind(resource)) {
    // To bind it may have put it in doubt.
    if (!IsDue(resource)) return std::nullopt;
    return Due{resource.id, CauseOf(resource), resource.owner->key.pid};
  }
  // It was expected and never came. What appears under its name from now on is a stranger's.
  table_.Erase(resource, false);
  return std::nullopt;
}

}  // namespace shmwarden
