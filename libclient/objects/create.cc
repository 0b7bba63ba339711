#include "libclient/objects/create.h"

#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "libclient/posix/objects.h"
#include "libclient/posix/sysv.h"
#include "schema/names.h"

namespace shmwarden {
namespace {

Message MessageFor(const Claim& claim, Op op, const Identity& identity) {
  return {.op = op,
          .kind = claim.kind,
          .lifetime = claim.lifetime,
          .flags = static_cast<uint16_t>(claim.flags | kMade),
          .identity = identity,
          .name = claim.name,
          .note = claim.origin};
}

// `make` fills in the identity, or fails with errno set.
template <typename Make>
Status UnderIntent(const Claim& claim, const Identity& known, Make make) {
  const Session client;
  Message message = MessageFor(claim, Op::kIntend, known);
  message.not_before = BirthClockNow();
  client->Intend(message);
  if (!make(message)) {
    const int failure = errno;
    client->CancelIntent();
    return Cannot("create", claim, failure);
  }
  message.op = Op::kRegister;
  message.not_before = {};
  (void)client->Send(message);
  return {};
}

// An intent without an identity could be taken to mean a stranger's object that was already there.
// Python's own names are random, and need no such look.
template <typename Make>
Status CreateIfAbsent(const Claim& claim, Make make) {
  const bool random = claim.name.starts_with("/psm_") || SysvIdOf(claim.name);
  if (!random && Identify(claim.kind, claim.name).presence == Lookup::kPresent &&
      !Settle(claim.kind, claim.name)) {
    return Cannot("create", claim, EEXIST);
  }
  Status status = UnderIntent(claim, {}, make);
  if (status.Is(EEXIST) && Settle(claim.kind, claim.name)) status = UnderIntent(claim, {}, make);
  return status;
}

}  // namespace

Error Cannot(std::string_view verb, const Claim& claim, int number) {
  return SystemError(Concat("cannot ", verb, ' ', Describe(claim.kind, claim.name)), number);
}

bool Settle(Kind kind, const std::string& name) {
  const Result<Reply> reply =
      Session()->Ask({.message = {.op = Op::kSettle, .kind = kind, .name = name}});
  return reply.ok() && reply->gone;
}

void ReportAttach(const Claim& claim, const Identity& identity) {
  (void)Session()->Send({.op = Op::kRegister,
                         .kind = claim.kind,
                         .role = Role::kAttacher,
                         .identity = identity,
                         .name = claim.name});
}

Result<Fd> OpenTracked(const Claim& claim, int flags, unsigned mode) {
  const std::string path = PathOf(claim.kind, claim.name);
  Fd file;
  for (int race = 0; race < kMostRaces; ++race) {
    if ((flags & O_CREAT) != 0) {
      const Status made = CreateIfAbsent(claim, [&](Message& message) {
        file = Open(path, flags | O_EXCL, mode);
        if (file) message.identity = IdentityOf(file.get());
        return static_cast<bool>(file);
      });
      if (made.ok()) return file;
      if (!made.Is(EEXIST) || (flags & O_EXCL) != 0) return made.error();
    }
    file = Open(path, flags & ~O_CREAT);
    if (file || errno != ENOENT || (flags & O_CREAT) == 0 || ReadLink(path)) break;
  }
  if (!file) return Cannot("open", claim);
  ReportAttach(claim, IdentityOf(file.get()));
  return file;
}

Status CreateByNaming(const Claim& claim, const Identity& identity,
                      const std::function<bool()>& give_name) {
  return UnderIntent(claim, identity, [&](Message&) { return give_name(); });
}

Status CreateDirectory(const Claim& claim) {
  SHMWARDEN_TRY(CheckRemovableDirectory(claim.name));
  return CreateIfAbsent(claim, [&](Message& message) {
    if (mkdir(claim.name.c_str(), 0700) != 0) return false;
    message.identity = Identify(claim.kind, claim.name).identity;
    return true;
  });
}

Result<int> GetSysv(Claim& claim, int32_t key, uint64_t size, int flags) {
  const auto get = [&](int how) {
    return claim.kind == Kind::kSysvShm
               ? shmget(key, size, how)
               : semget(key, static_cast<int>(std::min<uint64_t>(size, INT_MAX)), how);
  };
  const auto identity = [&](int id) {
    return StatSysvId(claim.kind, id).value_or(SysvFacts{}).identity;
  };
  claim.name = key == IPC_PRIVATE ? SysvIdName(0) : SysvKeyName(key);
  const bool may_create = (flags & IPC_CREAT) != 0 || key == IPC_PRIVATE;
  int id = -1;
  for (int race = 0; race < kMostRaces; ++race) {
    if (may_create) {
      const Status made = CreateIfAbsent(claim, [&](Message& message) {
        id = get(flags | IPC_CREAT | IPC_EXCL);
        if (id < 0) return false;
        if (key == IPC_PRIVATE) message.name = claim.name = SysvIdName(id);
        message.identity = identity(id);
        return true;
      });
      if (made.ok()) return id;
      if (!made.Is(EEXIST) || (flags & IPC_EXCL) != 0) return made.error();
    }
    id = get(flags & ~IPC_CREAT);
    if (id >= 0 || errno != ENOENT || !may_create) break;
  }
  if (id < 0) return Cannot("open", claim);
  ReportAttach(claim, identity(id));
  return id;
}

}  // namespace shmwarden
