#include "libclient/objects/validate.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"

namespace shmwarden {
namespace {

Result<ObjectFacts> Examine(const ObjectName& object, const Identity& identity) {
  return OpsOf(object.kind).Inspect(object.name, identity.scheme);
}

Status TakeIdentity(const ObjectName& object, const Result<ObjectFacts>& facts,
                    Identity& identity) {
  SHMWARDEN_TRY(facts);
  if (identity.known() && identity != facts->identity) {
    return Error{kNotFound, Describe(object) + " has since been replaced"};
  }
  identity = facts->identity;
  return {};
}

Status TakeIdentityToOwn(const ObjectName& object, const Result<ObjectFacts>& facts,
                         Identity& identity) {
  SHMWARDEN_TRY(TakeIdentity(object, facts, identity));
  if (facts->uid == geteuid()) return {};
  return Error{kForbidden, Concat(Describe(object), " belongs to uid ", facts->uid,
                                  "; register it as an attacher")};
}

}  // namespace

Status Validate(op::Register& claim, const Protected& places) {
  SHMWARDEN_TRY(CheckOwnable(claim.object, places));
  const SystemTime before = BirthClockNow();
  const Result<ObjectFacts> facts =
      claim.terms.seen
          ? OpsOf(claim.object.kind).InspectSeen(claim.object.name, claim.identity.scheme)
          : Examine(claim.object, claim.identity);
  if (facts.Is(ENOENT) && claim.expected && OpsOf(claim.object.kind).traits.named_by_path) {
    if (claim.not_before == SystemTime()) claim.not_before = before;
    claim.identity = {};
    return {};
  }
  return TakeIdentityToOwn(claim.object, facts, claim.identity);
}

Status Validate(op::Adopt& adopt, const Protected& places) {
  SHMWARDEN_TRY(CheckOwnable(adopt.object, places));
  return TakeIdentityToOwn(adopt.object, Examine(adopt.object, adopt.identity), adopt.identity);
}

Status Validate(op::Transfer& transfer, const Protected& places) {
  SHMWARDEN_TRY(CheckOwnable(transfer.object, places));
  return TakeIdentityToOwn(transfer.object, Examine(transfer.object, transfer.identity),
                           transfer.identity);
}

Status Validate(op::Attach& attach) {
  return TakeIdentity(attach.object, Examine(attach.object, attach.identity), attach.identity);
}

}  // namespace shmwarden
