// Files in /dev/shm, and those that --files names.
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "libclient/preload/interpose.h"

using namespace shmwarden;

namespace {

constexpr int kCreateAnew = O_CREAT | O_EXCL;

void ReportOpen(int fd, const Path& path, bool created) {
  struct stat facts {};
  if (fd < 0 || Quietly([&] { return fstat(fd, &facts); }) != 0 || !S_ISREG(facts.st_mode)) return;
  Report(created ? Event::kCreated : Event::kAttached, 0, path.text());
}

// Apart, so that the usual open does not pay for its large frame.
[[gnu::noinline]] int OpenIfTracked(int directory, const char* name, int flags, mode_t mode,
                                    auto real) {
  Path path;
  if ((flags & (O_PATH | O_DIRECTORY)) != 0 || !path.Resolve(directory, name)) return real();
  // Only O_EXCL can tell a create from an attach.
  if ((flags & O_CREAT) != 0) {
    const int fd = Quietly([&] {
      return shmwarden_hook_open(0, path.text(), flags | O_EXCL, mode, Claim(path.text()));
    });
    if (fd >= 0 && (flags & O_CLOEXEC) == 0) fcntl(fd, F_SETFD, 0);
    if (fd >= 0) return fd;
  }
  const int fd = real();
  ReportOpen(fd, path, (flags & kCreateAnew) == kCreateAnew);
  return fd;
}

int Open(int directory, const char* name, int flags, mode_t mode, auto real) {
  const bool creates = (flags & O_CREAT) != 0;
  if (creates ? IsPlainlyUntracked(directory, name) : !IsPlainlyInShm(name)) return real();
  return OpenIfTracked(directory, name, flags, mode, real);
}

bool TakesMode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// The C library opens a stream by a route that cannot be wrapped. With "x" it tells a create.
FILE* OpenStream(const char* name, const char* mode, FILE* (*real)(const char*, const char*)) {
  Path path;
  std::array<char, 64> exclusive{};
  const bool creates = *mode == 'w' || *mode == 'a';
  if (!creates || strlen(mode) + 2 > exclusive.size() || !path.Resolve(AT_FDCWD, name))
    return real(name, mode);
  (void)snprintf(exclusive.data(), exclusive.size(), "%cx%s", *mode, mode + 1);
  const int before = errno;
  FILE* stream = real(name, exclusive.data());
  const bool created = stream != nullptr;
  errno = before;
  if (!created) stream = real(name, mode);
  if (stream != nullptr) ReportOpen(fileno(stream), path, created);
  return stream;
}

int ChangedDirectory(int result) {
  ForgetWorkingDirectory();
  return result;
}

int MadeTemporary(const char* name, int fd) {
  Path path;
  if (fd >= 0 && path.Resolve(AT_FDCWD, name)) ReportOpen(fd, path, true);
  return fd;
}

[[gnu::noinline]] int RemoveIfTracked(int directory, const char* name, auto real) {
  Path path;
  if (!path.Resolve(directory, name)) return real();
  {
    const KeepErrno keep;
    shmwarden_hook_name_going(path.text(), Claim(path.text()), 1);
  }
  const int result = real();
  if (result == 0) Report(Event::kRemoved, 0, path.text());
  return result;
}

int Remove(int directory, const char* name, auto real) {
  return IsPlainlyUntracked(directory, name) ? real() : RemoveIfTracked(directory, name, real);
}

int MadeDirectory(int directory, const char* name, int result) {
  Path path;
  if (result != 0 || IsPlainlyUntracked(directory, name)) return result;
  // Resolve takes no final slash.
  std::array<char, PATH_MAX> plain{};
  size_t length = strlen(strncpy(plain.data(), name, plain.size() - 1));
  while (length > 1 && plain[length - 1] == '/') plain[--length] = '\0';
  const KeepErrno keep;
  if (path.Resolve(directory, plain.data())) shmwarden_hook_made_directory(path.text());
  return result;
}

enum class Moving : uint8_t { kRename, kLink };

int Move(Moving how, int from_directory, const char* from, int to_directory, const char* to,
         auto real) {
  Path source;
  Path target;
  const bool to_tracked = target.Resolve(to_directory, to);
  const bool from_tracked = source.Resolve(from_directory, from);
  if (from_tracked && how == Moving::kRename) {
    const KeepErrno keep;
    shmwarden_hook_name_going(source.text(), Claim(source.text()), 0);
  }
  const auto call = [](void* context) { return (*static_cast<decltype(real)*>(context))(); };
  const int result = to_tracked && *source.text() != '\0'
                         ? shmwarden_hook_move(source.text(), from_tracked ? 1 : 0, target.text(),
                                               Claim(target.text()), call, &real)
                         : real();
  if (result == 0 && from_tracked && how == Moving::kRename)
    Report(Event::kRemoved, 0, source.text());
  return result;
}

}  // namespace

#define READ_MODE()                                                \
  va_list rest;                                                    \
  va_start(rest, flags);                                           \
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0; \
  va_end(rest)

// Each of these has a twin whose name ends in 64.
#define INTERPOSE_OPENS(bits)                                                                      \
  INTERPOSE(int, open##bits, (const char* name, int flags, ...)) {                                 \
    READ_MODE();                                                                                   \
    return Open(AT_FDCWD, name, flags, mode, [=] { return REAL(open##bits)(name, flags, mode); }); \
  }                                                                                                \
  INTERPOSE(int, openat##bits, (int at, const char* name, int flags, ...)) {                       \
    READ_MODE();                                                                                   \
    return Open(at, name, flags, mode, [=] { return REAL(openat##bits)(at, name, flags, mode); }); \
  }                                                                                                \
  INTERPOSE(int, creat##bits, (const char* name, mode_t mode)) {                                   \
    return Open(AT_FDCWD, name, O_CREAT | O_WRONLY | O_TRUNC, mode,                                \
                [=] { return REAL(creat##bits)(name, mode); });                                    \
  }                                                                                                \
  INTERPOSE(FILE*, fopen##bits, (const char* name, const char* mode)) {                            \
    return OpenStream(name, mode, REAL(fopen##bits));                                              \
  }                                                                                                \
  INTERPOSE(int, mkstemp##bits, (char* name)) {                                                    \
    return MadeTemporary(name, REAL(mkstemp##bits)(name));                                         \
  }                                                                                                \
  INTERPOSE(int, mkostemp##bits, (char* name, int flags)) {                                        \
    return MadeTemporary(name, REAL(mkostemp##bits)(name, flags));                                 \
  }                                                                                                \
  INTERPOSE(int, mkstemps##bits, (char* name, int suffix)) {                                       \
    return MadeTemporary(name, REAL(mkstemps##bits)(name, suffix));                                \
  }                                                                                                \
  INTERPOSE(int, mkostemps##bits, (char* name, int suffix, int flags)) {                           \
    return MadeTemporary(name, REAL(mkostemps##bits)(name, suffix, flags));                        \
  }

INTERPOSE_OPENS()
INTERPOSE_OPENS(64)

// _FORTIFY_SOURCE sends an open whose flags it cannot see to these. They never create.
#define INTERPOSE_CHECKED_OPENS(bits)                                         \
  INTERPOSE(int, __open##bits##_2, (const char* name, int flags)) {           \
    return Open(AT_FDCWD, name, flags & ~O_CREAT, 0,                          \
                [=] { return REAL(__open##bits##_2)(name, flags); });         \
  }                                                                           \
  INTERPOSE(int, __openat##bits##_2, (int at, const char* name, int flags)) { \
    return Open(at, name, flags & ~O_CREAT, 0,                                \
                [=] { return REAL(__openat##bits##_2)(at, name, flags); });   \
  }

INTERPOSE_CHECKED_OPENS()
INTERPOSE_CHECKED_OPENS(64)

INTERPOSE(int, mkdir, (const char* name, mode_t mode)) {
  return MadeDirectory(AT_FDCWD, name, REAL(mkdir)(name, mode));
}

INTERPOSE(int, mkdirat, (int at, const char* name, mode_t mode)) {
  return MadeDirectory(at, name, REAL(mkdirat)(at, name, mode));
}

INTERPOSE(char*, mkdtemp, (char* name)) {
  char* made = REAL(mkdtemp)(name);
  MadeDirectory(AT_FDCWD, name, made != nullptr ? 0 : -1);
  return made;
}

INTERPOSE(int, chdir, (const char* name)) { return ChangedDirectory(REAL(chdir)(name)); }
INTERPOSE(int, fchdir, (int fd)) { return ChangedDirectory(REAL(fchdir)(fd)); }

INTERPOSE(int, unlink, (const char* name)) {
  return Remove(AT_FDCWD, name, [&] { return REAL(unlink)(name); });
}
INTERPOSE(int, remove, (const char* name)) {
  return Remove(AT_FDCWD, name, [&] { return REAL(remove)(name); });
}
INTERPOSE(int, rmdir, (const char* name)) {
  return Remove(AT_FDCWD, name, [&] { return REAL(rmdir)(name); });
}

INTERPOSE(int, unlinkat, (int at, const char* name, int flags)) {
  return Remove(at, name, [&] { return REAL(unlinkat)(at, name, flags); });
}

INTERPOSE(int, rename, (const char* from, const char* to)) {
  return Move(Moving::kRename, AT_FDCWD, from, AT_FDCWD, to,
              [&] { return REAL(rename)(from, to); });
}
INTERPOSE(int, renameat, (int from_at, const char* from, int to_at, const char* to)) {
  return Move(Moving::kRename, from_at, from, to_at, to,
              [&] { return REAL(renameat)(from_at, from, to_at, to); });
}
INTERPOSE(int, renameat2,
          (int from_at, const char* from, int to_at, const char* to, unsigned flags)) {
  return Move(Moving::kRename, from_at, from, to_at, to,
              [&] { return REAL(renameat2)(from_at, from, to_at, to, flags); });
}
INTERPOSE(int, link, (const char* from, const char* to)) {
  return Move(Moving::kLink, AT_FDCWD, from, AT_FDCWD, to, [&] { return REAL(link)(from, to); });
}
INTERPOSE(int, linkat, (int from_at, const char* from, int to_at, const char* to, int flags)) {
  return Move(Moving::kLink, from_at, from, to_at, to,
              [&] { return REAL(linkat)(from_at, from, to_at, to, flags); });
}
