#include "tracker/core/sharing.h"

#include "tracker/core/rules.h"

namespace shmwarden {

void Sharing::Share(const Process& sender, const op::Share& share) {
  Resource* resource = registry_.Find(share.object);
  if (resource != nullptr && MayShare(*resource, sender)) GiveToJob(*resource, false);
}

void Sharing::ShareAll(const Process& sender, const op::ShareAll& share) {
  // Workers and forks know their job by its file, so without one it has none.
  if (share.leaving && sender.job->has_no_file) return;
  for (Resource* resource : sender.owned.all()) {
    if (MayShare(*resource, sender)) GiveToJob(*resource, share.leaving);
  }
}

// Any other job ends by itself when its workers have gone. A whole tree goes on, and its next
// program may want the same names.
void Sharing::TakeBackIfAlone(const Process& process) {
  if (!process.job->whole_tree || process.owned.empty() ||
      host_.MayHaveWorkers(process.key, process.job_id)) {
    return;
  }
  for (Resource* resource : process.owned.all()) {
    if (IsLeftToJob(*resource)) TakeBack(*resource);
  }
}

void Sharing::GiveWay(Resource& resource, const std::optional<ProcessKey>& creator) {
  if (!(creator && GivesWayTo(resource, *creator)) && !HasOutlastedItsWorkers(resource)) return;
  TakeBack(resource);
  due_.AddIfDue(resource, resource.owner->key.pid);
}

// The end of a whole tree's workers is no event, so it is looked for when the name is wanted.
bool Sharing::HasOutlastedItsWorkers(const Resource& resource) {
  return IsLeftToJob(resource) && resource.job->whole_tree && resource.owner->ended() &&
         resource.attachers.empty() && !host_.MayHaveWorkers(resource.owner->key, resource.job_id);
}

void Sharing::GiveToJob(Resource& resource, bool by_leaving) {
  resource.terms.lifetime = Lifetime::kJob;
  resource.left = by_leaving;
  table_.Touch(resource);
  sparing_.Count();
}

void Sharing::TakeBack(Resource& resource) {
  SHMWARDEN_CHECK(IsLeftToJob(resource));
  resource.terms.lifetime = Lifetime::kCreator;
  resource.left = false;
  table_.Touch(resource);
}

}  // namespace shmwarden
