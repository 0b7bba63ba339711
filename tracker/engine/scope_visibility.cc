#include "tracker/engine/scope_visibility.h"

#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "common/sys/scope_marks.h"

namespace shmwarden {

ScopeVisibility::ScopeVisibility(const StatePlace& place, const OwnedDir& scope)
    : place_(place),
      scope_(scope),
      has_ended_(OriginOf(scope) == Origin::kEnded),
      visible_(has_ended_ || place.SharesPidsWith(scope) ? std::set<ProcessKey>()
                                                         : ListByOwnPids()) {}

bool ScopeVisibility::Sees(const ProcessKey& process) const {
  if (has_ended_) return false;
  if (place_.SharesPidsWith(scope_)) return !HasEnded(process);
  if (!visible_.contains(process)) return visible_.contains({process.pid, 0});
  scope_.WriteNote(state_file::kSeenFrom, std::string(place_.pid_part()));
  return true;
}

bool ScopeVisibility::SeesAll() const {
  if (has_ended_ || place_.SharesPidsWith(scope_)) return true;
  const bool is_above =
      IsInOutermostPidNamespace() || scope_.ReadNote(state_file::kSeenFrom) == place_.pid_part();
  // With hidepid, /proc leaves out some of the user's own processes too.
  return is_above && ReadStat(1).has_value();
}

}  // namespace shmwarden
