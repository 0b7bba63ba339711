// The calls that open or create a regular file.
#include <fcntl.h>

#include <array>
#include <cstdarg>
#include <cstdio>

#include "libclient/launch/bare.h"
#include "libclient/preload/filter.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/surroundings.h"

using namespace shmwarden;
using namespace shmwarden::preload;

namespace {

SeenCall CallOnFile(SeenCall::Action action, unsigned flags, int directory, const char* name) {
  return {.action = action,
          .flags = flags | SeenCall::kGivesDescriptor,
          .type = S_IFREG,
          .directory = directory,
          .name = name};
}

int Opened(int directory, const char* name, int fd) {
  struct stat facts {};
  if (fd < 0 || !Here().sees_attaches() || !bare::Stat(fd, "", facts) || !S_ISREG(facts.st_mode))
    return fd;
  SeenCall seen = CallOnFile(SeenCall::kAttached, 0, directory, name);
  seen.result = fd;
  Tell(seen);
  return fd;
}

// Only O_EXCL can tell a create from an attach.
[[gnu::noinline]] int CreateFile(int directory, const char* name, int flags, auto real) {
  const unsigned exclusive = (flags & O_EXCL) != 0 ? SeenCall::kExclusive : 0U;
  const Offer offer =
      OfferCall(CallOnFile(SeenCall::kCreate, exclusive | SeenCall::kCanReopen, directory, name),
                [&] { return real(flags | O_EXCL); });
  if (offer.result >= 0) return offer.result;
  if (offer.is_ready_to_open) return real((flags & ~O_EXCL) | O_NOFOLLOW);
  return Opened(directory, name, real(flags));
}

// `real` takes the flags.
int OpenFile(int directory, const char* name, int flags, auto real) {
  if ((flags & (O_PATH | O_DIRECTORY)) != 0) return real(flags);
  if ((flags & O_CREAT) != 0)
    return MayMatter(directory, name) ? CreateFile(directory, name, flags, real) : real(flags);
  const int fd = real(flags);
  return fd >= 0 && IsPlainlyInShm(name) ? Opened(directory, name, fd) : fd;
}

bool TakesMode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// The C library opens a stream by a route that cannot be wrapped. With "x" it tells a create.
FILE* OpenStream(const char* name, const char* mode, FILE* (*real)(const char*, const char*)) {
  // It reads no more than seven letters before a comma.
  std::array<char, 8> exclusive;
  const bool creates = mode != nullptr && (*mode == 'w' || *mode == 'a');
  const std::string_view letters = creates ? mode : "";
  if (!creates || letters.size() + 2 > exclusive.size() || !MayMatter(AT_FDCWD, name))
    return real(name, mode);
  bare::Write(exclusive.data(), letters, "x");
  const bool is_exclusive = letters.find('x') != std::string_view::npos;
  FILE* stream = nullptr;
  OfferCall(
      CallOnFile(SeenCall::kCreate, is_exclusive ? SeenCall::kExclusive : 0U, AT_FDCWD, name),
      [&] { return (stream = real(name, exclusive.data())) != nullptr ? stream->_fileno : -1; });
  if (stream == nullptr && (stream = real(name, mode)) != nullptr)
    Opened(AT_FDCWD, name, stream->_fileno);
  return stream;
}

int MadeTemporary(const char* name, int fd) {
  if (fd < 0 || !MayMatter(AT_FDCWD, name)) return fd;
  SeenCall seen = CallOnFile(SeenCall::kCreated, SeenCall::kTemporary, AT_FDCWD, name);
  seen.result = fd;
  Tell(seen);
  return fd;
}

}  // namespace

#define READ_MODE()                                                \
  va_list rest;                                                    \
  va_start(rest, flags);                                           \
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0; \
  va_end(rest)

// Each of these has a twin whose name ends in 64. _FORTIFY_SOURCE sends an open whose flags it
// cannot see to those that end in _2, which never create.
#define INTERPOSE_OPENS(bits)                                                          \
  INTERPOSE(int, open##bits, (const char* name, int flags, ...)) {                     \
    READ_MODE();                                                                       \
    return OpenFile(AT_FDCWD, name, flags,                                             \
                    [=](int how) { return REAL(open##bits)(name, how, mode); });       \
  }                                                                                    \
  INTERPOSE(int, openat##bits, (int at, const char* name, int flags, ...)) {           \
    READ_MODE();                                                                       \
    return OpenFile(at, name, flags,                                                   \
                    [=](int how) { return REAL(openat##bits)(at, name, how, mode); }); \
  }                                                                                    \
  INTERPOSE(int, __open##bits##_2, (const char* name, int flags)) {                    \
    return OpenFile(AT_FDCWD, name, flags & ~O_CREAT,                                  \
                    [=](int) { return REAL(__open##bits##_2)(name, flags); });         \
  }                                                                                    \
  INTERPOSE(int, __openat##bits##_2, (int at, const char* name, int flags)) {          \
    return OpenFile(at, name, flags & ~O_CREAT,                                        \
                    [=](int) { return REAL(__openat##bits##_2)(at, name, flags); });   \
  }                                                                                    \
  INTERPOSE(int, creat##bits, (const char* name, mode_t mode)) {                       \
    return OpenFile(AT_FDCWD, name, O_CREAT | O_WRONLY | O_TRUNC, [=](int how) {       \
      return (how & O_EXCL) != 0 ? REAL(open##bits)(name, how, mode)                   \
                                 : REAL(creat##bits)(name, mode);                      \
    });                                                                                \
  }                                                                                    \
  INTERPOSE(FILE*, fopen##bits, (const char* name, const char* mode)) {                \
    return OpenStream(name, mode, REAL(fopen##bits));                                  \
  }                                                                                    \
  INTERPOSE(int, mkstemp##bits, (char* name)) {                                        \
    return MadeTemporary(name, REAL(mkstemp##bits)(name));                             \
  }                                                                                    \
  INTERPOSE(int, mkostemp##bits, (char* name, int flags)) {                            \
    return MadeTemporary(name, REAL(mkostemp##bits)(name, flags));                     \
  }                                                                                    \
  INTERPOSE(int, mkstemps##bits, (char* name, int suffix)) {                           \
    return MadeTemporary(name, REAL(mkstemps##bits)(name, suffix));                    \
  }                                                                                    \
  INTERPOSE(int, mkostemps##bits, (char* name, int suffix, int flags)) {               \
    return MadeTemporary(name, REAL(mkostemps##bits)(name, suffix, flags));            \
  }

INTERPOSE_OPENS()
INTERPOSE_OPENS(64)
