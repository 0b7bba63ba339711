#include "libclient/src/create.h"

#include <semaphore.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <climits>

#include "libclient/posix/clock.h"
#include "libclient/posix/identity.h"
#include "libclient/posix/objects.h"
#include "libclient/posix/sysv.h"
#include "libclient/src/session.h"
#include "schema/names.h"
#include "schema/text.h"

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

Error CannotCreate(const Claim& claim, int number = errno) {
  return SystemError("cannot create " + Describe(claim.kind, claim.name), number);
}

// `make` fills in the identity, or fails with errno set.
template <typename Make>
Status UnderIntent(const Claim& claim, const Identity& known, Make make) {
  const Session client;
  Message message = MessageFor(claim, Op::kIntend, known);
  message.not_before = BirthClock();
  client->Intend(message);
  if (!make(message)) {
    const int failure = errno;
    client->CancelIntent();
    return CannotCreate(claim, failure);
  }
  message.op = Op::kRegister;
  message.not_before = 0;
  (void)client->Send(message);
  return {};
}

// An intent without an identity could be taken to mean a stranger's object that was already there.
// Python's own names are random, and need no such look.
template <typename Make>
Status CreateIfAbsent(const Claim& claim, Make make) {
  const bool random = claim.name.starts_with("/psm_") || SysvIdOf(claim.name);
  if (!random && Identify(claim.kind, claim.name).presence == Sighting::kPresent &&
      !Settle(claim.kind, claim.name)) {
    return CannotCreate(claim, EEXIST);
  }
  Status status = UnderIntent(claim, {}, make);
  if (status.Is(EEXIST) && Settle(claim.kind, claim.name)) status = UnderIntent(claim, {}, make);
  return status;
}

// Where the file system has no nameless files, such as NFS, a hidden name stands in.
class Draft {
 public:
  Draft(const std::string& path, unsigned mode) {
    static const bool kCanLinkByDescriptor = Exists("/proc/self/fd");
    if (kCanLinkByDescriptor) file = Open(ParentOf(path), O_TMPFILE | O_RDWR, mode);
    if (file || (kCanLinkByDescriptor && errno != EOPNOTSUPP && errno != EISDIR)) return;
    hidden_ = Concat(ParentOf(path), "/.shmwarden-draft-", getpid(), '-', WallTime());
    file = Open(hidden_, O_CREAT | O_EXCL | O_RDWR, mode);
    if (!file) hidden_.clear();
  }
  ~Draft() {
    if (!hidden_.empty()) unlink(hidden_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  bool LinkTo(const std::string& path) const {
    // Quicker than the way through /proc, but privileged before Linux 6.10.
    if (hidden_.empty()) {
      if (linkat(file.get(), "", AT_FDCWD, path.c_str(), AT_EMPTY_PATH) == 0) return true;
      if (errno == EEXIST) return false;
    }
    const std::string source = hidden_.empty() ? ProcPath(file.get()) : hidden_;
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  Fd file;

 private:
  std::string hidden_;
};

Status Reserve(const Claim& claim, int fd, uint64_t bytes) {
  struct statvfs room {};
  const auto fits = [&] {
    return fstatvfs(fd, &room) != 0 || room.f_blocks == 0 || bytes <= room.f_bfree * room.f_frsize;
  };
  if (!fits()) (void)Session()->Ask({.message = {.op = Op::kSweep}});
  const int failure = fits() ? Allocate(fd, bytes) : ENOSPC;
  if (failure != ENOSPC) return failure == 0 ? Status() : CannotCreate(claim, failure);
  (void)!ftruncate(fd, 0);
  fits();
  return Error{
      SystemCode(ENOSPC),
      Concat("cannot reserve ", HumanBytes(bytes), " for ", Describe(claim.kind, claim.name), ": ",
             Printable(ParentOf(PathOf(claim.kind, claim.name))), " has ",
             HumanBytes(room.f_bavail * room.f_frsize), " free of ",
             HumanBytes(room.f_blocks * room.f_frsize), "; `shmwarden du` shows what fills it")};
}

}  // namespace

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
  if (!file) {
    const int failure = errno;
    return SystemError("cannot open " + Describe(claim.kind, claim.name), failure);
  }
  ReportAttach(claim, IdentityOf(file.get()));
  return file;
}

Status CreateByNaming(const Claim& claim, const Identity& identity,
                      const std::function<bool()>& give_name) {
  return UnderIntent(claim, identity, [&](Message&) { return give_name(); });
}

Result<Fd> CreateFilled(const Claim& claim, unsigned mode, const std::function<Status(int)>& fill) {
  const std::string path = PathOf(claim.kind, claim.name);
  Draft draft(path, mode);
  if (!draft.file) return CannotCreate(claim);
  SHMWARDEN_TRY(fill(draft.file.get()));
  SHMWARDEN_TRY(
      CreateByNaming(claim, IdentityOf(draft.file.get()), [&] { return draft.LinkTo(path); }));
  return std::move(draft.file);
}

Result<Fd> CreateReserved(const Claim& claim, uint64_t bytes) {
  // First, since the object in the way may also be what takes up the room.
  if (Exists(PathOf(claim.kind, claim.name)) && !Settle(claim.kind, claim.name)) {
    return CannotCreate(claim, EEXIST);
  }
  return CreateFilled(claim, 0600, [&](int fd) { return Reserve(claim, fd, bytes); });
}

Status CreateSemaphore(const Claim& claim, unsigned mode, unsigned value) {
  sem_t semaphore{};
  if (sem_init(&semaphore, 1, value) != 0) return CannotCreate(claim);
  const auto create = [&] {
    return CreateFilled(claim, mode,
                        [&](int fd) {
                          const bool whole =
                              write(fd, &semaphore, sizeof semaphore) == sizeof semaphore;
                          return whole ? Status() : CannotCreate(claim);
                        })
        .status();
  };
  const Status status = create();
  return status.Is(EEXIST) && Settle(claim.kind, claim.name) ? create() : status;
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
  if (id < 0) {
    const int failure = errno;
    return SystemError("cannot open " + Describe(claim.kind, claim.name), failure);
  }
  ReportAttach(claim, identity(id));
  return id;
}

}  // namespace shmwarden
