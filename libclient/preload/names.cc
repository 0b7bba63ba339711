// The calls that make any other entry in a directory, or move or remove one.
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>

#include "libclient/launch/bare.h"
#include "libclient/preload/filter.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/surroundings.h"

using namespace shmwarden;
using namespace shmwarden::preload;

namespace {

int MakeEntry(unsigned type, int directory, const char* name, auto real) {
  if (!MayMatter(directory, name)) return real();
  const SeenCall seen{.action = SeenCall::kCreate,
                      .flags = SeenCall::kExclusive,
                      .type = type,
                      .directory = directory,
                      .name = name};
  return OfferCall(seen, real).result >= 0 ? 0 : real();
}

int MakeNode(mode_t mode, int directory, const char* name, auto real) {
  const unsigned type = (mode & S_IFMT) != 0 ? mode & S_IFMT : S_IFREG;
  return type == S_IFREG || type == S_IFIFO ? MakeEntry(type, directory, name, real) : real();
}

// The tracker finds out by itself that an object has gone. This is for what may take its place.
int RemoveEntry(int directory, const char* name, auto real) {
  if (Here().sees_all() && MayMatter(directory, name))
    Tell({.action = SeenCall::kRemove, .directory = directory, .name = name});
  return real();
}

std::string_view ParentIn(std::string_view path) {
  while (!path.empty() && path.back() != '/') path.remove_suffix(1);
  return path;
}

int MoveEntry(SeenCall::Action action, int from_directory, const char* from, int directory,
              const char* name, auto real) {
  if (from == nullptr || name == nullptr) return real();
  const bool changes_directory = from_directory != directory || ParentIn(from) != ParentIn(name);
  const bool matters = MayMatter(directory, name) ||
                       (Here().sees_all() ? MayMatter(from_directory, from)
                                          : changes_directory && MayLieUnderShm(directory, name));
  if (!matters) return real();
  const SeenCall seen{.action = action,
                      .directory = directory,
                      .name = name,
                      .from_directory = from_directory,
                      .from = from};
  return OfferCall(seen, real).result >= 0 ? 0 : real();
}

int ChangedDirectory(int result) {
  ForgetWorkingDirectory();
  return result;
}

}  // namespace

INTERPOSE(int, mkdir, (const char* name, mode_t mode)) {
  return MakeEntry(S_IFDIR, AT_FDCWD, name, [=] { return REAL(mkdir)(name, mode); });
}
INTERPOSE(int, mkdirat, (int at, const char* name, mode_t mode)) {
  return MakeEntry(S_IFDIR, at, name, [=] { return REAL(mkdirat)(at, name, mode); });
}
INTERPOSE(char*, mkdtemp, (char* name)) {
  char* made = REAL(mkdtemp)(name);
  if (made != nullptr && MayMatter(AT_FDCWD, name)) {
    Tell({.action = SeenCall::kCreated,
          .flags = SeenCall::kTemporary,
          .type = S_IFDIR,
          .directory = AT_FDCWD,
          .name = name});
  }
  return made;
}

INTERPOSE(int, mkfifo, (const char* name, mode_t mode)) {
  return MakeEntry(S_IFIFO, AT_FDCWD, name, [=] { return REAL(mkfifo)(name, mode); });
}
INTERPOSE(int, mkfifoat, (int at, const char* name, mode_t mode)) {
  return MakeEntry(S_IFIFO, at, name, [=] { return REAL(mkfifoat)(at, name, mode); });
}
INTERPOSE(int, mknod, (const char* name, mode_t mode, dev_t device)) {
  return MakeNode(mode, AT_FDCWD, name, [=] { return REAL(mknod)(name, mode, device); });
}
INTERPOSE(int, mknodat, (int at, const char* name, mode_t mode, dev_t device)) {
  return MakeNode(mode, at, name, [=] { return REAL(mknodat)(at, name, mode, device); });
}

INTERPOSE(int, symlink, (const char* target, const char* name)) {
  return MakeEntry(S_IFLNK, AT_FDCWD, name, [=] { return REAL(symlink)(target, name); });
}
INTERPOSE(int, symlinkat, (const char* target, int at, const char* name)) {
  return MakeEntry(S_IFLNK, at, name, [=] { return REAL(symlinkat)(target, at, name); });
}

INTERPOSE(int, bind, (int socket, const sockaddr* address, socklen_t length)) {
  const auto real = [=] { return REAL(bind)(socket, address, length); };
  constexpr size_t kStart = offsetof(sockaddr_un, sun_path);
  if (address == nullptr || length <= kStart || length > sizeof(sockaddr_un) ||
      address->sa_family != AF_UNIX) {
    return real();
  }
  // The path need not end in a NUL, and one that starts with it is in no file system.
  std::array<char, sizeof(sockaddr_un)> path;
  bare::Write(path.data(),
              std::string_view(reinterpret_cast<const char*>(address) + kStart, length - kStart));
  return path[0] == '\0' ? real() : MakeEntry(S_IFSOCK, AT_FDCWD, path.data(), real);
}

INTERPOSE(int, chdir, (const char* name)) { return ChangedDirectory(REAL(chdir)(name)); }
INTERPOSE(int, fchdir, (int fd)) { return ChangedDirectory(REAL(fchdir)(fd)); }

INTERPOSE(int, unlink, (const char* name)) {
  return RemoveEntry(AT_FDCWD, name, [=] { return REAL(unlink)(name); });
}
INTERPOSE(int, unlinkat, (int at, const char* name, int flags)) {
  return RemoveEntry(at, name, [=] { return REAL(unlinkat)(at, name, flags); });
}
INTERPOSE(int, remove, (const char* name)) {
  return RemoveEntry(AT_FDCWD, name, [=] { return REAL(remove)(name); });
}
INTERPOSE(int, rmdir, (const char* name)) {
  return RemoveEntry(AT_FDCWD, name, [=] { return REAL(rmdir)(name); });
}

INTERPOSE(int, rename, (const char* from, const char* to)) {
  return MoveEntry(SeenCall::kRename, AT_FDCWD, from, AT_FDCWD, to,
                   [=] { return REAL(rename)(from, to); });
}
INTERPOSE(int, renameat, (int from_at, const char* from, int to_at, const char* to)) {
  return MoveEntry(SeenCall::kRename, from_at, from, to_at, to,
                   [=] { return REAL(renameat)(from_at, from, to_at, to); });
}
INTERPOSE(int, renameat2,
          (int from_at, const char* from, int to_at, const char* to, unsigned flags)) {
  return MoveEntry(SeenCall::kRename, from_at, from, to_at, to,
                   [=] { return REAL(renameat2)(from_at, from, to_at, to, flags); });
}
INTERPOSE(int, link, (const char* from, const char* to)) {
  return MoveEntry(SeenCall::kLink, AT_FDCWD, from, AT_FDCWD, to,
                   [=] { return REAL(link)(from, to); });
}
INTERPOSE(int, linkat, (int from_at, const char* from, int to_at, const char* to, int flags)) {
  return MoveEntry(SeenCall::kLink, from_at, from, to_at, to,
                   [=] { return REAL(linkat)(from_at, from, to_at, to, flags); });
}
