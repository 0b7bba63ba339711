#include "libclient/objects/object.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <climits>

#include "common/base/text.h"
#include "common/sys/file_identity.h"
#include "libclient/link/session.h"
#include "libclient/posix/objects.h"
#include "libclient/posix/sysv.h"
#include "schema/names.h"

namespace shmwarden {
namespace {

Status CreateOrAttach(Opening opening, bool& created, const auto& create, const auto& attach) {
  Status status;
  for (int race = 0; race < kMostRaces; ++race) {
    if (opening != Opening::kAttach) {
      status = create();
      created = status.ok();
      if (!status.Is(EEXIST) || opening == Opening::kCreate) break;
    }
    status = attach();
    if (!status.Is(ENOENT) || opening == Opening::kAttach) break;
  }
  return status;
}

Status Take(Result<Fd> opened, Fd& fd) {
  if (opened.ok()) fd = std::move(*opened);
  return opened.status();
}

Status CheckSize(const Claim& claim, Opening opening, uint64_t size) {
  const bool needs_size = claim.kind == Kind::kShm || IsSysv(claim.kind);
  if (opening == Opening::kAttach || !needs_size || size > 0) return {};
  return Error{kBadRequest,
               Concat("to create ", Describe(claim.kind, claim.name), ", give a size above 0")};
}

}  // namespace

Result<Fd> OpenSegment(const Claim& claim, Opening opening, uint64_t size, bool& created) {
  SHMWARDEN_TRY(CheckSize(claim, opening, size));
  Fd fd;
  SHMWARDEN_TRY(CreateOrAttach(
      opening, created, [&] { return Take(CreateReserved(claim, size), fd); },
      [&] { return Take(OpenTracked(claim, O_RDWR | O_NOFOLLOW, 0), fd); }));
  return fd;
}

Result<std::unique_ptr<Object>> Object::Open(Claim claim, Opening opening, uint64_t size) {
  SHMWARDEN_TRY(CheckSize(claim, opening, size));
  std::unique_ptr<Object> object(new Object());
  object->claim = std::move(claim);
  object->size = size;
  SHMWARDEN_TRY(CreateOrAttach(
      opening, object->created, [&] { return object->Create(); },
      [&] { return object->Attach(); }));
  object->attached_ = !object->created;
  const Status mapped = object->Map();
  if (!mapped.ok() && object->created) (void)object->Remove();
  SHMWARDEN_TRY(mapped);
  if (object->size >= size || object->claim.kind == Kind::kSem || IsPath(object->claim.kind)) {
    return object;
  }
  return Error{kBadRequest, Concat(Describe(object->claim.kind, object->claim.name), " has size ",
                                   object->size, ", less than the ", size, " asked for")};
}

Status Object::Create() {
  if (claim.kind == Kind::kDir) return CreateDirectory(claim);
  if (claim.kind == Kind::kSem) {
    return CreateSemaphore(claim, 0600, static_cast<unsigned>(std::min<uint64_t>(size, UINT_MAX)));
  }
  if (!IsSysv(claim.kind)) return Take(CreateReserved(claim, size), fd);
  if (SysvIdOf(claim.name)) return Cannot("create", claim, EEXIST);
  const int32_t key = SysvKeyOf(claim.name).value_or(IPC_PRIVATE);
  const Result<int> made = GetSysv(claim, key, size, IPC_CREAT | IPC_EXCL | 0600);
  if (made.ok()) id = *made;
  return made.status();
}

Status Object::Attach() {
  if (!IsSysv(claim.kind)) {
    const int flags = claim.kind == Kind::kDir ? O_RDONLY | O_DIRECTORY : O_RDWR;
    return Take(OpenTracked(claim, flags | O_NOFOLLOW, 0), fd);
  }
  const std::optional<SysvFacts> facts = StatSysv(claim.kind, claim.name);
  if (!facts) return Cannot("open", claim);
  id = facts->id;
  ReportAttach(claim, facts->identity);
  return {};
}

Status Object::Map() {
  if (IsSysv(claim.kind)) {
    const std::optional<SysvFacts> facts = StatSysvId(claim.kind, id);
    if (!facts) return Cannot("examine", claim);
    identity_ = facts->identity;
    size = identity_.low;
    void* address = claim.kind == Kind::kSysvShm ? shmat(id, nullptr, 0) : nullptr;
    if (reinterpret_cast<intptr_t>(address) == -1) return Cannot("map", claim);
    data = address;
    return {};
  }
  if (!fd) fd = shmwarden::Open(PathOf(claim.kind, claim.name), O_RDONLY | O_NOFOLLOW);
  const auto facts = fd ? StatAt(fd.get(), "") : std::nullopt;
  if (!facts) return Cannot("open", claim);
  identity_ = IdentityOf(fd.get());
  size = facts->stx_size;
  if (claim.kind == Kind::kSem) {
    fd = Fd();
    semaphore = sem_open(claim.name.c_str(), 0);
    if (semaphore == SEM_FAILED) return Cannot("open", claim);
  } else if (claim.kind == Kind::kShm && size > 0) {
    mapping_ = Mapping(fd.get(), size, PROT_READ | PROT_WRITE);
    if (!mapping_) return Cannot("map", claim);
    data = mapping_.data();
  }
  return {};
}

void Object::Release() const {
  (void)Session()->Send({.op = Op::kUnregister,
                         .kind = claim.kind,
                         .flags = kHoldOnly,
                         .identity = identity_,
                         .name = claim.name});
}

Status Object::Remove() {
  if (!Identify(claim.kind, claim.name, identity_.scheme).Shows(identity_)) {
    return Error{kNotFound, Describe(claim.kind, claim.name) + " is gone or has been replaced"};
  }
  const int how = claim.kind == Kind::kDir ? AT_REMOVEDIR : 0;
  const bool removed = IsSysv(claim.kind)
                           ? RemoveSysvId(claim.kind, id)
                           : unlinkat(AT_FDCWD, PathOf(claim.kind, claim.name).c_str(), how) == 0;
  if (!removed) return Cannot("remove", claim);
  attached_ = false;
  Release();
  return {};
}

Object::~Object() {
  if (semaphore != nullptr) sem_close(semaphore);
  if (claim.kind == Kind::kSysvShm && data != nullptr) shmdt(data);
  if (attached_) Release();
}

}  // namespace shmwarden
