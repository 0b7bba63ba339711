#include "libclient/objects/validate.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"

namespace shmwarden {

Status Validate(Message& message) {
  const bool owns = message.role == Role::kCreator;
  if (owns) SHMWARDEN_TRY(OpsOf(message.kind).CheckRemovable(message.name, ""));
  const SystemTime before = BirthClockNow();
  const Result<ObjectFacts> facts =
      OpsOf(message.kind).Inspect(message.name, message.identity.scheme);
  if (facts.Is(ENOENT) && owns && message.Has(kExpected) &&
      OpsOf(message.kind).traits.named_by_path) {
    if (message.not_before == SystemTime()) message.not_before = before;
    message.identity = {};
    return {};
  }
  SHMWARDEN_TRY(facts);
  if (message.identity.known() && message.identity != facts->identity) {
    return Error{kNotFound, Describe(message.kind, message.name) + " has since been replaced"};
  }
  if (owns && facts->uid != geteuid()) {
    return Error{kForbidden, Concat(Describe(message.kind, message.name), " belongs to uid ",
                                    facts->uid, "; register it as an attacher")};
  }
  message.identity = facts->identity;
  return {};
}

}  // namespace shmwarden
