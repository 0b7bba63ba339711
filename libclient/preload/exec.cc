// The calls that start a program. libclient/launch/handover.h says what they pass on.
#include <spawn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "libclient/launch/bare.h"
#include "libclient/preload/interpose.h"
#include "libclient/preload/surroundings.h"

using namespace shmwarden;
using namespace shmwarden::preload;

namespace {

using Words = char* const*;

// Past this, a command with our additions could be too long for the stack or for the kernel.
constexpr size_t kLongestShellCommand = size_t{8} << 10;

// `real` takes the environment. It returns an errno, or -1 with that set.
int StartProgram(auto inspect, Words environment, auto real) {
  if (!Here().hands_over()) return real(environment);
  const launch::Handover handover(Here().parts, inspect(), environment);
  const int result = handover.With(real);
  // The program's own words may just fit.
  return result == E2BIG || (result < 0 && errno == E2BIG) ? real(environment) : result;
}

int StartAt(int directory, const char* path, Words environment, auto real) {
  return StartProgram([=] { return launch::Inspect(directory, path); }, environment, real);
}

int StartOnPath(const char* file, Words environment, auto real) {
  return StartProgram([=] { return launch::InspectOnPath(file); }, environment, real);
}

int ExecAt(const char* path, Words words, Words environment) {
  const auto real = Next<decltype(&execve), "execve">();
  return StartAt(AT_FDCWD, path, environment,
                 [=](Words given) { return real(path, words, given); });
}

int ExecOnPath(const char* file, Words words, Words environment) {
  const auto real = Next<decltype(&execvpe), "execvpe">();
  return StartOnPath(file, environment, [=](Words given) { return real(file, words, given); });
}

// Gathers the words of execl and its siblings, and calls `start` with them and with what follows.
int WithWords(const char* first, va_list rest, auto start) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto* words = static_cast<const char**>(alloca(count * sizeof(char*)));
  words[0] = first;
  for (size_t index = 1; index < count; ++index) words[index] = va_arg(rest, const char*);
  return start(const_cast<Words>(words), rest);
}

char* WriteQuoted(char* out, std::string_view text) {
  *out++ = '\'';
  for (const char letter : text)
    out = bare::Write(out, letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
  return bare::Write(out, "'");
}

// The C library starts the shell by a route that cannot be wrapped, and with the environment as it
// is. So that shell is told to become a second one, which has the library.
auto ThroughShell(const char* command, auto real) {
  if (!Here().hands_over() || command == nullptr) return real(command);
  const launch::Handover handover(Here().parts, launch::Inspect(AT_FDCWD, "/bin/sh"), environ);
  const std::string_view library = Here().parts.library;
  const std::string_view text = command;
  if (!handover.adds_library() || text.size() > kLongestShellCommand) return real(command);
  constexpr std::string_view kStart = "export LD_PRELOAD=\"${LD_PRELOAD+$LD_PRELOAD:}\"";
  const size_t quotes = std::ranges::count(text, '\'') + std::ranges::count(library, '\'');
  char* const whole = static_cast<char*>(alloca(128 + library.size() + text.size() + 3 * quotes));
  char* end = WriteQuoted(bare::Write(whole, kStart), library);
  bare::Write(WriteQuoted(bare::Write(end, "; exec /bin/sh -c -- "), text), " sh");
  return real(whole);
}

}  // namespace

INTERPOSE(int, execve, (const char* path, Words words, Words environment)) {
  return ExecAt(path, words, environment);
}
INTERPOSE(int, execvpe, (const char* file, Words words, Words environment)) {
  return ExecOnPath(file, words, environment);
}
INTERPOSE(int, fexecve, (int fd, Words words, Words environment)) {
  return StartAt(fd, "", environment, [=](Words given) { return REAL(fexecve)(fd, words, given); });
}
INTERPOSE(int, execveat, (int at, const char* path, Words words, Words environment, int flags)) {
  return StartAt(at, path, environment,
                 [=](Words given) { return REAL(execveat)(at, path, words, given, flags); });
}

INTERPOSE(int, execv, (const char* path, Words words)) { return ExecAt(path, words, environ); }
INTERPOSE(int, execvp, (const char* file, Words words)) { return ExecOnPath(file, words, environ); }

#define INTERPOSE_LIST(symbol, call)                                                               \
  INTERPOSE(int, symbol, (const char* path, const char* first, ...)) {                             \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    const int result =                                                                             \
        WithWords(first, rest, [=](Words words, [[maybe_unused]] va_list after) { return call; }); \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

INTERPOSE_LIST(execl, ExecAt(path, words, environ))
INTERPOSE_LIST(execlp, ExecOnPath(path, words, environ))
INTERPOSE_LIST(execle, ExecAt(path, words, va_arg(after, Words)))

INTERPOSE(int, posix_spawn,
          (pid_t * pid, const char* path, const posix_spawn_file_actions_t* actions,
           const posix_spawnattr_t* attributes, Words words, Words environment)) {
  return StartAt(AT_FDCWD, path, environment, [=](Words given) {
    return REAL(posix_spawn)(pid, path, actions, attributes, words, given);
  });
}
INTERPOSE(int, posix_spawnp,
          (pid_t * pid, const char* file, const posix_spawn_file_actions_t* actions,
           const posix_spawnattr_t* attributes, Words words, Words environment)) {
  return StartOnPath(file, environment, [=](Words given) {
    return REAL(posix_spawnp)(pid, file, actions, attributes, words, given);
  });
}

INTERPOSE(int, system, (const char* command)) { return ThroughShell(command, REAL(system)); }
INTERPOSE(FILE*, popen, (const char* command, const char* mode)) {
  return ThroughShell(command, [=](const char* given) { return REAL(popen)(given, mode); });
}
