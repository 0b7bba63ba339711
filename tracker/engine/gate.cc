#include "tracker/engine/gate.h"

namespace shmwarden {

Removal Gate::Pass(const Target& target, Grounds grounds) {
  // Without an identity, the name could be anyone's by now.
  SHMWARDEN_CHECK(target.identity.known());
  if (const Resource* inner = core_.FindOwnedInside(target.kind, target.name)) {
    return {.outcome = Removal::kInUse,
            .why = Describe(inner->object()) + " is in it, and still has an owner"};
  }
  if (grounds != Grounds::kLifetimeEnded && MayBeInUse(objects_.ProbeUse(target))) {
    return {.outcome = Removal::kInUse, .why = "it is open or mapped, or that cannot be ruled out"};
  }
  return objects_.Remove(target, parents_);
}

}  // namespace shmwarden
