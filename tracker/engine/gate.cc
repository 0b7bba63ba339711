#include "tracker/engine/gate.h"

#include "common/base/check.h"

namespace shmwarden {
namespace {

Removal NotYet(std::string why) { return {.outcome = Removal::kNotYet, .why = std::move(why)}; }
Removal Spared(std::string why) { return {.outcome = Removal::kSpared, .why = std::move(why)}; }
Removal Refused(std::string why) { return {.outcome = Removal::kRefused, .why = std::move(why)}; }

}  // namespace

Removal Gate::Pass(Target target, Grounds grounds, Duration grace) {
  // Without an identity, the name could be anyone's by now.
  SHMWARDEN_CHECK(target.identity.known());
  if (const Resource* inner = core_.FindOwnedInside(target.kind, target.name)) {
    if (inner->doubt != Doubt::kNone)
      return Refused(Describe(inner->object()) + " is in it, and is kept in doubt");
    if (inner->kept) return Spared(Describe(inner->object()) + " is in it, and is kept");
    return NotYet(Describe(inner->object()) + " is in it, and has yet to go");
  }
  // What SQLite has committed may be only in one of these.
  for (const std::string_view suffix : {"-wal", "-journal"}) {
    if (!target.is_seen || !target.name.ends_with(suffix)) continue;
    const Resource* database =
        core_.table().Find(target.kind, target.name.substr(0, target.name.size() - suffix.size()));
    if (database != nullptr && database->kept)
      return Spared("it belongs to " + Describe(database->object()) + ", which stays");
  }
  target.heeds_locks = grounds != Grounds::kCounted && HeedsLocks(target.kind);
  std::optional<Removal> objection;
  if (grounds >= Grounds::kPresumed) objection = CheckUse(target, grounds);
  if (grounds < Grounds::kPresumed && target.heeds_locks) objection = CheckLocks(target, grace);
  if (objection) return std::move(*objection);
  // This comes last, so that a stranger has the least time to add a file.
  if (target.is_listed && !objects_.HoldsOnlyItsRuns(target))
    return Spared("it holds something that its run was not seen to make");
  return objects_.Remove(target, parents_);
}

Target Gate::TargetOf(const Resource& resource) {
  return {.kind = resource.kind,
          .name = resource.name,
          .identity = resource.identity,
          .is_seen = resource.terms.seen,
          .is_listed = resource.terms.ruling.is_listed,
          .is_counted_out = resource.terms.counted && resource.count == 0 && !resource.abandoned,
          .registered = resource.abandoned ? SystemTime() : resource.registered};
}

bool Gate::MayPassOn(const Resource& resource) {
  const Target target = TargetOf(resource);
  return !objects_.MayBeASuccessor(target) && !CheckUse(target, Grounds::kPresumed);
}

bool Gate::AsksNothingOf(const Resource& resource) {
  return HasPath(resource.kind) && !IsNamedByPath(resource.kind) && !HeedsLocks(resource.kind) &&
         GroundsOf(resource) < Grounds::kPresumed;
}

std::optional<Removal> Gate::CheckUse(const Target& target, Grounds grounds) {
  // The kernel does not know who has got a System V id and is about to use it.
  const Resource* record =
      HasPath(target.kind) ? nullptr : core_.table().Find(target.kind, target.name);
  if (record != nullptr && !record->attachers.empty()) return NotYet("a process is attached to it");
  switch (objects_.ProbeUse(target)) {
    case Use::kUnused:
      break;
    case Use::kInUse:
      return NotYet("it is in use");
    case Use::kCannotTell:
      return NotYet("the tracker cannot tell whether it is in use");
    case Use::kClosedToUs:
      return Refused(
          "the use of something in it cannot be examined, such as a mount, a FIFO or another "
          "user's file");
    case Use::kMayBeHidden:
      return Refused("this kernel does not say whether it is in use, and /proc may hide a user");
    case Use::kNoneVisible:
      if (grounds == Grounds::kPresumed) break;
      return Refused("its file system does not say whether it is in use");
  }
  return std::nullopt;
}

// To unlink a file that others lock would split them over two inodes, and let two in at once.
std::optional<Removal> Gate::CheckLocks(const Target& target, Duration grace) {
  const Use use = objects_.ProbeLocks(target, grace);
  if (use == Use::kUnused) return std::nullopt;
  return NotYet(use == Use::kInUse ? "it is locked"
                                   : "the tracker cannot tell whether it is locked");
}

}  // namespace shmwarden
