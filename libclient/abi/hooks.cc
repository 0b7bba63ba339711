#include "libclient/abi/hooks.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <cstring>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/object_name.h"
#include "common/sys/file_identity.h"
#include "common/sys/installation.h"
#include "libclient/abi/boundary.h"
#include "libclient/link/notice.h"
#include "libclient/objects/by_name.h"
#include "libclient/objects/leftovers.h"
#include "libclient/objects/object.h"
#include "libclient/seen/witness.h"
#include "schema/bounds.h"
#include "schema/views.h"

using namespace shmwarden;

namespace {

thread_local std::array<char, limits::kOriginBytes + 1> next_origin;

Terms TermsIn(unsigned options) {
  return {.lifetime = static_cast<Lifetime>(options >> kHookLifetimeShift & 3),
          .follows_fork = (options & kHookFollowsFork) != 0,
          .ends_at_exec = (options & kHookEndsAtExec) != 0,
          .counted = (options & kHookCounted) != 0};
}

// What is counted can have a name that others know, and a traced line takes more room.
bool MayBeQuick(const char* name, unsigned options) {
  return name != nullptr && (options & kHookCounted) == 0 && next_origin[0] == '\0';
}

Claim ClaimOf(unsigned options) {
  Claim claim{TermsIn(options)};
  if (next_origin[0] != '\0') claim.origin = next_origin.data();
  next_origin[0] = '\0';
  return claim;
}

Status SendClaim(ObjectName object, Claim claim, unsigned options) {
  if ((options & kHookAsAttacher) != 0) return SendAttach({std::move(object)});
  return SendRegister({.object = std::move(object),
                       .terms = claim.terms,
                       .made = (options & kHookMade) != 0,
                       .or_attach = (options & kHookOrAttach) != 0,
                       .expected = (options & kHookExpected) != 0,
                       .origin = std::move(claim.origin)});
}

Status SendCountDown(ObjectName object) {
  const Session client;
  SHMWARDEN_TRY(client.all().SendToAll(op::CountDown{std::move(object)}));
  client->WakeTracker();  // joblib waits for the file to go.
  return {};
}

Opening OpeningOf(bool creates, bool exclusively) {
  if (!creates) return Opening::kAttach;
  return exclusively ? Opening::kCreate : Opening::kCreateOrAttach;
}

}  // namespace

int shmwarden_hook_start() {
  return Exported([] { return Session()->Start(); });
}

int shmwarden_hook_settle_leftover(int kind, const char* name) {
  return Exported([&] {
    const Result<ObjectName> object = ObjectArgument(kind, name);
    if (object.ok()) SettleLeftover(*object);
    return object.status();
  });
}

int shmwarden_hook_job_fd() {
  return Exported([]() -> Result<int> {
    const Result<int> own = Session().all().JobDescriptorForWorkers();
    SHMWARDEN_TRY(own);
    const int copy = fcntl(*own, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0) return SystemError("cannot copy the job file's descriptor");
    return copy;
  });
}

int shmwarden_hook_join(int fd) {
  return Exported([&] { return Session().all().JoinJob(fd); });
}

void shmwarden_hook_at_fork(void (*before)(), void (*in_child)()) {
  Exported([] {
    // The first session adds a handler that keeps all others out. Those added later run before it.
    const Session first;
    return Status();
  });
  pthread_atfork(before, nullptr, in_child);
}

void shmwarden_hook_on_seen(bool (*open)()) {
  SetPythonJobOpener(open);
  MeetPreloadLibrary(/*has_python_job=*/true);
}

void shmwarden_hook_origin(const char* origin) {
  *std::ranges::copy(Prefix(origin, limits::kOriginBytes), next_origin.data()).out = '\0';
}

int shmwarden_hook_send(int what, int kind, const char* name, unsigned options) {
  return Exported([&]() -> Status {
    if (name == nullptr && (what == kHookShare || what == kHookLeave))
      return Session().all().SendToAll(op::ShareAll{.leaving = what == kHookLeave,
                                                    .succeeded = (options & kHookSucceeded) != 0});
    Claim claim = ClaimOf(options);
    Result<ObjectName> object = ObjectArgument(kind, name);
    SHMWARDEN_TRY(object);
    switch (what) {
      case kHookRegister:
        return SendClaim(std::move(*object), std::move(claim), options);
      case kHookUnregister:
        if ((options & kHookHoldOnly) != 0)
          return Session().all().SendToAll(op::Detach{std::move(*object)});
        return Session().all().SendToAll(op::Unregister{std::move(*object)});
      case kHookForget:
        return Session().all().SendToAll(op::Forget{std::move(*object)});
      case kHookShare:
        return Session().all().SendToAll(op::Share{std::move(*object)});
      case kHookCountDown:
        return SendCountDown(std::move(*object));
      default:
        return Error{kUnknownOp, Concat("unknown op ", what)};
    }
  });
}

uint64_t shmwarden_hook_claims() { return Client::CountClaims(); }

int shmwarden_hook_removed(int kind, const char* name, uint64_t claims) {
  return Exported([&]() -> Status {
    const Session client;
    // Another thread may have made a successor since.
    const bool is_last_word = claims == Client::CountClaims();
    if (is_last_word && client->PutOffRemoval(static_cast<Kind>(kind), name)) return {};
    Result<ObjectName> object = ObjectArgument(kind, name);
    SHMWARDEN_TRY(object);
    return client.all().SendToAll(op::Detach{std::move(*object), {}, is_last_word});
  });
}

int shmwarden_hook_open(int kind, const char* name, int flags, unsigned mode, unsigned options) {
  return Exported([&]() -> Result<int> {
    const bool is_exclusive = (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0;
    if (kind == SHMWARDEN_SHM && is_exclusive && MayBeQuick(name, options)) {
      const QuickClaim quick{QuickClaim::kCreateSegment, name, TermsIn(options), mode, flags};
      if (Fd fd = Session()->ClaimQuickly(quick).fd) return fd.Release();
    }
    const Claim claim = ClaimOf(options);
    Result<ObjectName> object = ObjectArgument(kind, name);
    SHMWARDEN_TRY(object);
    OpenObject opened{std::move(*object)};
    const Opening opening = OpeningOf((flags & O_CREAT) != 0, (flags & O_EXCL) != 0);
    SHMWARDEN_TRY(OpenTracked(opened, opening, {.mode = mode, .call_flags = flags}, claim));
    return opened.fd.Release();
  });
}

int shmwarden_hook_segment(const char* name, int opening, uint64_t size, unsigned options,
                           int* created) {
  return Exported([&]() -> Result<int> {
    const Claim claim = ClaimOf(options);
    Result<ObjectName> object = ObjectArgument(SHMWARDEN_SHM, name);
    SHMWARDEN_TRY(object);
    if (opening == SHMWARDEN_ATTACH && HasJustReaped()) SettleLeftover(*object);
    OpenObject opened{std::move(*object)};
    const Result<bool> made = OpenTracked(opened, static_cast<Opening>(opening), {size}, claim);
    SHMWARDEN_TRY(made);
    *created = *made ? 1 : 0;
    if (*made) TellIfUntracked();
    return opened.fd.Release();
  });
}

int shmwarden_hook_program(char** path) {
  return Exported([&]() -> Status {
    const Result<std::string> program = FindProgram();
    SHMWARDEN_TRY(program);
    *path = strdup(program->c_str());
    return *path != nullptr ? Status() : SystemError("cannot copy the path");
  });
}

int shmwarden_hook_identify(int fd, char* identity) {
  return Exported([&] {
    identity[ToText(IdentityOf(fd)).copy(identity, kHookIdentityBytes - 1)] = '\0';
    return Status();
  });
}

int shmwarden_hook_remove_segment(const char* name, const char* identity) {
  return Exported([&] {
    const Result<ObjectName> object = ObjectArgument(SHMWARDEN_SHM, name);
    return object.ok() ? RemoveTracked(*object, ParseIdentity(identity).value_or(Identity{}))
                       : object.status();
  });
}

int shmwarden_hook_semaphore(const char* name, unsigned mode, unsigned value, unsigned options) {
  return Exported([&]() -> Status {
    if (MayBeQuick(name, options)) {
      const QuickClaim quick{QuickClaim::kCreateSemaphore, name, TermsIn(options), mode, 0, value};
      if (Session()->ClaimQuickly(quick).is_recorded) return {};
    }
    const Claim claim = ClaimOf(options);
    Result<ObjectName> object = ObjectArgument(SHMWARDEN_SEM, name);
    SHMWARDEN_TRY(object);
    OpenObject opened{std::move(*object)};
    return OpenTracked(opened, Opening::kCreate, {value, mode}, claim).status();
  });
}
