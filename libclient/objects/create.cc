#include "libclient/objects/create.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "libclient/link/session.h"

namespace shmwarden {
namespace {

// Others can make and remove a name between a create and an attach, but not for ever.
constexpr int kMostRaces = 1000;

Status CheckCreatable(const ObjectName& object, const OpenOptions& options) {
  const KindOps& ops = OpsOf(object.kind);
  if (ops.traits.has_fixed_size && options.size == 0 && !options.call_flags) {
    return Error{kBadRequest, Concat("to create ", Describe(object), ", give a size above 0")};
  }
  if (!ops.traits.named_by_path) return {};
  const StatePlace state = Session()->place();
  return CheckOwnable(object, {state});
}

}  // namespace

Status TrackedCreate::UnderIntent(const Identity& known, const Step& step) {
  const Session client;
  client.all().FollowUser();
  // An intent has no room for a ruling. It needs none if all that it can remove is an empty object.
  // Any other gets no intent, and so leaks if we are killed just after the step.
  const bool is_ruled = static_cast<bool>(claim_.terms.ruling);
  const Terms terms = is_ruled ? Terms{.lifetime = Lifetime::kCreator, .seen = true} : claim_.terms;
  if (!is_ruled || !known.known())
    client->Intend({opened_.object, known, terms, BirthClockNow(), claim_.origin});
  if (!step()) {
    const int failure = errno;
    client->CancelIntent();
    return opened_.Cannot("create", failure);
  }
  (void)client->Send(op::Register{.object = opened_.object,
                                  .identity = opened_.identity,
                                  .terms = claim_.terms,
                                  .made = true,
                                  .origin = claim_.origin,
                                  .run = claim_.run});
  return {};
}

Status TrackedCreate::GiveName(const Step& link) { return UnderIntent(opened_.identity, link); }

Status TrackedCreate::MakeInPlace(const Step& make) {
  // An intent without an identity could be taken to mean a stranger's object that was there before.
  const ObjectName& object = opened_.object;
  const bool is_taken = !IsRandomName(object.name) &&
                        OpsOf(object.kind).Identify(object.name).presence == Lookup::kPresent;
  if (is_taken && !ClearName()) return opened_.Cannot("create", EEXIST);
  const Status status = UnderIntent({}, make);
  return status.Is(EEXIST) && ClearName() ? UnderIntent({}, make) : status;
}

Status TrackedCreate::MakeNameless(const Step& make) { return UnderIntent({}, make); }

Status TrackedCreate::MakeDraft(OpenObject& draft, const Step& make) {
  const Claim claim{{Lifetime::kCreator}};
  return TrackedCreate(draft, claim).UnderIntent({}, make);
}

void TrackedCreate::ForgetDraft(const OpenObject& draft) {
  (void)Session()->Send(op::Detach{draft.object, draft.identity, true});
}

bool TrackedCreate::ClearName() {
  return Settle({opened_.object, opening_ == Opening::kCreateOrAttach});
}

void TrackedCreate::MakeRoom() { (void)Session()->Ask({op::Sweep{}}); }

Result<bool> OpenTracked(OpenObject& opened, Opening opening, const OpenOptions& options,
                         const Claim& claim) {
  const KindOps& ops = OpsOf(opened.object.kind);
  if (opening != Opening::kAttach) SHMWARDEN_TRY(CheckCreatable(opened.object, options));
  TrackedCreate guard(opened, claim, opening);
  Status status;
  for (int race = 0; race < kMostRaces; ++race) {
    if (opening != Opening::kAttach) {
      status = ops.Create(opened, options, guard);
      if (status.ok()) return true;
      if (!status.Is(EEXIST) || opening == Opening::kCreate) break;
    }
    status = ops.Attach(opened, options);
    if (!status.Is(ENOENT) || opening == Opening::kAttach) break;
  }
  SHMWARDEN_TRY(status);
  (void)Session().all().SendToAll(op::Attach{opened.object, opened.identity});
  return false;
}

Status RemoveTracked(const ObjectName& object, const Identity& identity) {
  const Unlinked unlinked = OpsOf(object.kind).Unlink(object.name, identity);
  const int failure = errno;
  if (unlinked == Unlinked::kNotThere) {
    return Error{kNotFound, Describe(object) + " is gone or has been replaced"};
  }
  if (unlinked == Unlinked::kFailed)
    return SystemError("cannot remove " + Describe(object), failure);
  ReportGone(object, identity);
  return {};
}

void ReportGone(const ObjectName& object, const Identity& identity) {
  (void)Session().all().SendToAll(op::Detach{object, identity, identity.known()});
}

void ReportDetach(const ObjectName& object, const Identity& identity) {
  (void)Session().all().SendToAll(op::Detach{object, identity});
}

bool Settle(const op::Settle& request) {
  const Session client;
  client.all().FollowUser();
  const Result<Reply> reply = client->Ask({request});
  return reply.ok() && reply->gone;
}

}  // namespace shmwarden
