#include "libclient/objects/by_name.h"

#include "common/kinds/kind_ops.h"
#include "libclient/link/quick_lane.h"
#include "libclient/link/session.h"
#include "libclient/objects/validate.h"

namespace shmwarden {
namespace {

// One system call, where that will do. The type and the user are checked again before a removal.
bool IdentifyQuickly(const ObjectName& object, Identity& identity) {
  const KindOps& ops = OpsOf(object.kind);
  if (!ops.traits.named_by_path) identity = ops.Identify(object.name).identity;
  return identity.known();
}

}  // namespace

Status SendRegister(op::Register claim) {
  if (!IdentifyQuickly(claim.object, claim.identity)) {
    const StatePlace state = Session()->place();
    SHMWARDEN_TRY(Validate(claim, {state}));
  }
  const Session client;
  client.all().FollowUser();
  return client.all().SendToAll(std::move(claim));
}

bool RegisterSegmentQuickly(std::string_view name, const Terms& terms) {
  // This comes first, or the usual way would check the user a second time.
  if (!QuickLane::IsPlainName(name)) return false;
  const Session client;
  client.all().FollowUser();
  return !client.all().HasSeveral() &&
         client->ClaimQuickly({QuickClaim::kRegisterSegment, name, terms}).is_recorded;
}

Status SendAttach(op::Attach attach) {
  if (!IdentifyQuickly(attach.object, attach.identity)) SHMWARDEN_TRY(Validate(attach));
  return Session().all().SendToAll(std::move(attach));
}

}  // namespace shmwarden
