#include "tracker/cli/outlook.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/text.h"
#include "schema/glob.h"
#include "tracker/cli/advice.h"
#include "tracker/cli/output/values.h"
#include "tracker/core/rules.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

bool HasOwner(const std::optional<ResourceView>& resource) {
  return resource && resource->owner.pid != 0;
}

bool IsToBeReclaimed(const std::optional<ResourceView>& resource) {
  return HasOwner(resource) && resource->state != state::kKept && !Stays(resource->fate);
}

Outlook OutlookOfOwned(const ResourceView& resource, uint32_t uid) {
  if (resource.state == state::kDue) return {"now"};
  if (!resource.reason.empty()) return {"not while " + Printable(resource.reason)};
  if (resource.lifetime == Lifetime::kLastUser)
    return {"when its owner and every attacher have gone"};
  if (resource.lifetime == Lifetime::kCreator)
    return {fmt::format("when process {} ends", resource.owner.pid)};
  if (!resource.orphaned &&
      (resource.fate == Fate::kWithRun || resource.fate == Fate::kWithRunOrKill))
    return {"when the last process of its run ends"};
  const std::string job = JobText(resource.job);
  if (resource.orphaned && !resource.detached)
    return {fmt::format("when the orphaned workers of job {} end", job), "to end them",
            CommandFor(uid, "reap " + job)};
  const std::string goes = fmt::format("when the last process of job {} ends", job);
  if (resource.detached) return {goes + "; it goes on without its first, as a daemon does"};
  if (resource.owner.alive || resource.fate != Fate::kNone) return {goes};
  return {goes, "sooner",
          "with `shmwarden run --lifetime creator`, what a worker makes goes when it exits"};
}

std::string WhyItStays(const ObjectReport& report) {
  if (!HasOwner(report.resource)) return "it has no owner on record";
  const ResourceView& resource = *report.resource;
  if (resource.doubt == NameOf(Doubt::kOwnerOutOfSight))
    return Printable(resource.reason) + "; if that container has gone, remove it by hand";
  if (!resource.reason.empty()) return Printable(resource.reason);
  if (resource.fate == Fate::kLeft) return "no rule reclaims it; see `shmwarden rules`";
  return resource.fate == Fate::kKept ? "it was asked to stay" : "its owner let it stay";
}

// Empty if `clean` would not take it.
std::string HowToRemove(const ObjectReport& report) {
  const auto& [kind, name] = report.object;
  const std::string path = PathOrName(kind, name);
  const bool is_owned = HasOwner(report.resource);
  const bool is_in_reach = is_owned                 ? MayClean(*report.resource)
                           : report.resource        ? false
                           : kind == Kind::kSysvShm ? report.maker_lives == false
                                                    : path == PathInShm(TopLeafOf(kind, name));
  const bool job_goes_on = report.node_record && report.node_record->job_goes_on;
  if (!is_in_reach || job_goes_on || !report.users.empty() || !report.entry) return "";
  const bool is_for_its_user =
      report.uid != geteuid() &&
      (is_owned ? !IsMerelyLeft(*report.resource) : report.maker_lives == true);
  const std::string command = CleanCommandFor(is_for_its_user ? geteuid() : report.uid,
                                              EscapeGlob(path), SystemNow(), true);
  return is_for_its_user ? CommandFor(report.uid, command.substr(command.find(' ') + 1)) : command;
}

std::optional<Outlook> OutlookOfLock(const ObjectReport& report) {
  if (!report.lock) return std::nullopt;
  if (report.lock->state == LockHolder::kDead)
    return Outlook{"when the next process that wants the lock breaks it"};
  if (report.lock->state == LockHolder::kOutlived)
    return Outlook{"when the children of its holder have ended"};
  return Outlook{"when its holder releases it"};
}

}  // namespace

Outlook OutlookFor(const ObjectReport& report) {
  if (IsToBeReclaimed(report.resource)) return OutlookOfOwned(*report.resource, report.uid);
  const bool is_owned = HasOwner(report.resource);
  if (is_owned && report.resource->fate == Fate::kAtNextCreate)
    return {"to the next program under `shmwarden run` that creates it, once its maker has ended"};
  const bool is_free_to_go = !is_owned || report.resource->fate == Fate::kLeft;
  if (is_free_to_go && IsToBeReclaimed(report.outer)) {
    Outlook outlook = OutlookOfOwned(*report.outer, report.uid);
    outlook.goes =
        fmt::format("with {}: {}", Describe(report.outer->kind, report.outer->name), outlook.goes);
    return outlook;
  }
  if (const std::optional<Outlook> lock = is_owned ? std::nullopt : OutlookOfLock(report))
    return *lock;
  if (!is_owned && !report.unasked.empty())
    return {fmt::format("cannot tell: it belongs to {}, and {}", Printable(NameOfUser(report.uid)),
                        report.unasked)};

  const std::string node_says =
      is_free_to_go && report.node_record ? Printable(report.node_record->outlook) : "";
  const bool is_in_kept_directory = HasOwner(report.outer) && report.outer->fate != Fate::kLeft;
  if (!node_says.empty() && report.node_record->will_go && !is_in_kept_directory)
    return {node_says + ", through `shmwarden node`"};
  std::string why = WhyItStays(report);
  if (!node_says.empty() && !report.node_record->will_go)
    why += "; `shmwarden node` spares it, since " + node_says;
  // Python's own tracker and PyTorch's manager remove some of what no tracker of ours knows.
  const bool may_be_looked_after =
      !is_owned &&
      (report.maker_lives == true || !LabelOf(report.object.kind, report.object.name).empty());
  const std::string removal = HowToRemove(report);
  return {
      (may_be_looked_after ? "only if its own program removes it: " : "never by itself: ") + why,
      removal.empty() ? "" : "to remove", removal};
}

}  // namespace shmwarden
