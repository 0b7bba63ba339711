// The requests that change ownership. A client on the socket may be in any language, so the checks
// that the library makes before it writes to its journal are made here.
#include <fmt/format.h>

#include <concepts>

#include "common/base/overloaded.h"
#include "common/base/places.h"
#include "common/sys/process.h"
#include "common/sys/process_list.h"
#include "libclient/objects/validate.h"
#include "tracker/api/handlers.h"

namespace shmwarden {
namespace {

template <typename Op, typename... Listed>
constexpr bool kIsAmong = (std::same_as<Op, Listed> || ...);

// They are listed, so that a new change does not compile until someone has decided what it needs.
template <typename Op>
concept TakesNothingOn = kIsAmong<Op, op::Join, op::Intend, op::CancelIntent, op::Unregister,
                                  op::Detach, op::Forget, op::Share, op::ShareAll, op::CountDown>;

Result<ProcessKey> NamedProcess(int32_t pid) {
  if (const std::optional<ProcessKey> live = FindLiveProcess(pid)) return *live;
  return Error{kNoProcess,
               fmt::format("process {} is not running; give the pid of one that is", pid)};
}

Status ValidateClaim(const Services& services, const ProcessKey& sender, auto& claim) {
  // The tracker has no environment, and a home on a network is in no local file.
  const bool may_be_a_home = OpsOf(claim.object.kind).traits.named_by_path;
  return Validate(claim, {services.place, may_be_a_home ? HomeOf(sender.pid) : ""});
}

Status CheckChange(const Services& services, const ProcessKey& sender, Change& change,
                   int32_t for_pid) {
  if (ObjectName* object = ObjectOf(change)) {
    const Status translated = Translate(services, sender, *object);
    if (!IsSafeUnderAnyName(change)) SHMWARDEN_TRY(translated);
  }
  return std::visit(
      Overloaded{
          [&](op::Register& claim) -> Status {
            if (for_pid == 0 || !claim.expected) return ValidateClaim(services, sender, claim);
            return Error{kBadRequest, "only its own creator can register an expected object"};
          },
          [&](op::Adopt& adopt) { return ValidateClaim(services, sender, adopt); },
          [](op::Attach& attach) { return Validate(attach); },
          [](const TakesNothingOn auto&) { return Status(); },
      },
      change);
}

}  // namespace

Status Translate(const Services& services, const ProcessKey& sender, ObjectName& object) {
  if (IsNamedByPath(object.kind)) services.views.Learn(sender);
  return services.views.Translate(sender, object);
}

Status Translate(const Call& call, ObjectName& object) {
  if (!IsNamedByPath(object.kind)) return {};
  return Translate(call.services, FindLiveProcess(call.client.peer()).value_or(ProcessKey()),
                   object);
}

Status HandleChange(const Services& services, const ProcessKey& sender, Change change,
                    int32_t for_pid) {
  Core& core = services.engine.core();
  if (Status checked = CheckChange(services, sender, change, for_pid); !checked.ok()) {
    // The create has ended all the same, and its intent would claim what has replaced the object.
    if (EndsIntent(change) && for_pid == 0)
      (void)core.Apply(sender, op::CancelIntent{}, SystemNow());
    return checked;
  }
  const Result<ProcessKey> subject = for_pid != 0 ? NamedProcess(for_pid) : sender;
  SHMWARDEN_TRY(subject);
  services.engine.reader().PrepareFor(*subject, change);
  return core.Apply(*subject, change, SystemNow());
}

Status HandleTransfer(const Services& services, const ProcessKey& sender, op::Transfer transfer) {
  SHMWARDEN_TRY(Translate(services, sender, transfer.object));
  SHMWARDEN_TRY(ValidateClaim(services, sender, transfer));
  const Result<ProcessKey> heir = NamedProcess(transfer.to);
  SHMWARDEN_TRY(heir);
  return services.engine.core().Transfer(sender, transfer, *heir);
}

}  // namespace shmwarden
