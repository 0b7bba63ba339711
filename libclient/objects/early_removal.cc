#include "libclient/objects/early_removal.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "libclient/link/session.h"
#include "libclient/objects/create.h"
#include "schema/views.h"

namespace shmwarden {
namespace {

Standing StandingOf(const ResourceView& row) {
  if (row.state == state::kKept || row.fate == Fate::kKept) return Standing::kKept;
  const bool is_ours = row.state == state::kOwned && row.owner.alive && row.owner.pid == getpid();
  return is_ours && row.lifetime == Lifetime::kCreator ? Standing::kOursAlone : Standing::kOthers;
}

// What that row means for a directory that it may lie in.
std::optional<Standing> HoldOn(const std::string& directory, const ResourceView& row) {
  const std::optional<std::string> path =
      IsValid(row.kind) ? OpsOf(row.kind).PathOf(row.name) : std::nullopt;
  if (!path || *path == directory || !IsAtOrAbove(directory, *path)) return std::nullopt;
  if (row.fate == Fate::kKept) return Standing::kKept;
  const bool has_owner = row.state == state::kOwned || row.state == state::kOrphaned;
  if (!row.doubt.empty() || (has_owner && StandingOf(row) != Standing::kOursAlone))
    return Standing::kHeldUp;
  return std::nullopt;
}

}  // namespace

Result<Standing> AskStanding(const ObjectName& object, const Identity& identity) {
  const bool has_contents = OpsOf(object.kind).traits.has_contents;
  const Filter filter = has_contents ? Filter() : Filter{object.kind, object.name};
  Standing standing = Standing::kUnknown;
  Page<ResourceView> page;
  do {
    const Result<Reply> reply = Session()->Ask({op::ListResources{filter, {page.next}}});
    SHMWARDEN_TRY(reply);
    page = ReadResources(reply->line);
    for (const ResourceView& row : page.rows) {
      auto its = has_contents ? HoldOn(object.name, row) : std::nullopt;
      if (!its && row.identity == identity) its = StandingOf(row);
      standing = std::max(standing, its.value_or(standing));
    }
  } while (page.next != 0);
  return standing;
}

Status RemoveWithContents(const ObjectName& object, const Identity& identity) {
  const KindOps& ops = OpsOf(object.kind);
  if (!ops.traits.heeds_locks) return RemoveTracked(object, identity);
  ParentCache parents;
  const Use locks = ops.ProbeLocks(object.name, 0s);
  const Removal removal = locks == Use::kUnused
                              ? ops.Remove({object.kind, object.name, identity}, parents)
                              : Removal{.outcome = Removal::kNotYet, .why = "it is locked"};
  if (removal.outcome == Removal::kNotThere)
    return Error{kNotFound, Describe(object) + " is gone or has been replaced"};
  if (removal.outcome != Removal::kRemoved) {
    return Error{removal.outcome == Removal::kNotYet ? SystemCode(EBUSY) : kForbidden,
                 Concat("cannot remove ", Describe(object), ": ", removal.why)};
  }
  if (removal.rest) SHMWARDEN_TRY(removal.rest());
  ReportGone(object, identity);
  return {};
}

}  // namespace shmwarden
