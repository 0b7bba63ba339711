#include "tracker/core/due_queue.h"

#include "tracker/core/rules.h"

namespace shmwarden {

void DueQueue::AddIfDue(Resource& resource, int32_t cause_pid) {
  if (resource.queued || !IsDue(resource)) return;
  resource.queued = true;
  waiting_.push_back({resource.id, CauseOf(resource), cause_pid});
}

std::optional<Due> DueQueue::Next() {
  while (!waiting_.empty()) {
    const Due then = waiting_.front();
    waiting_.pop_front();
    Resource* resource = table_.Find(then.resource);
    if (resource == nullptr) continue;
    resource->queued = false;
    std::optional<Due> now = Take(*resource);
    if (!now) continue;
    // While it waited, it may have changed hands and fallen due again. If not, the old entry knows
    // better whose end it was.
    if (now->cause == then.cause && then.cause != Cause::kOwnerDied) return then;
    now->attempts = then.attempts;
    return now;
  }
  return std::nullopt;
}

std::optional<Due> DueQueue::Take(Resource& resource) {
  if (!IsDue(resource)) return std::nullopt;
  if (registry_.Bind(resource)) return Due{resource.id, CauseOf(resource), resource.owner->key.pid};
  // It was expected and never came. What appears under its name from now on is a stranger's.
  table_.Erase(resource, false);
  return std::nullopt;
}

}  // namespace shmwarden
