// What the preload library's wrappers share.
//
// Each wrapper gives the result and the errno that the C library would have given. Whenever the
// tracked way fails, it makes the program's own call, so that the error is the real one.
#pragma once

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>

#include "libclient/abi/hooks.h"

// Defines `symbol` without clashing with the system header's declaration of it.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define INTERPOSE(Result, symbol, parameters)                            \
  extern "C" SHMWARDEN_API Result Wrap_##symbol parameters asm(#symbol); \
  Result Wrap_##symbol parameters
#define REAL(symbol) ::shmwarden::Next<&Wrap_##symbol>(#symbol)
// NOLINTEND(bugprone-macro-parentheses)

namespace shmwarden {

template <auto Wrapper>
auto Next(const char* symbol) {
  static std::atomic<void*> next;
  void* found = next.load(std::memory_order_relaxed);
  if (found == nullptr) next = found = dlsym(RTLD_NEXT, symbol);
  return reinterpret_cast<decltype(Wrapper)>(found);
}

class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

 private:
  int saved_ = errno;
};

// Runs a hook without touching errno.
int Quietly(auto hook) {
  const KeepErrno keep;
  return hook();
}

// Outside `run --native`, and inside libshmwarden, nothing is reported.
bool IsReporting();
// The options for a new object. `path` is for one that has been resolved.
unsigned Claim(const char* path = nullptr);

enum class Event : uint8_t { kCreated, kAttached, kRemoved };
// With kind 0, `name` is a path.
void Report(Event event, int kind, const char* name);

// Decides whether a path is one of those that are tracked. For the usual one, which is not, it
// allocates nothing and makes at most one system call.
class Path {
 public:
  // Says whether it is tracked. Either way, text() is then absolute or empty.
  bool Resolve(int directory, const char* name);
  const char* text() const { return text_.data(); }

 private:
  bool MakeAbsolute(int directory, const char* name);
  bool ResolveParent();

  std::array<char, PATH_MAX> text_;
};

// Two tests that cost next to nothing. The first is for calls that create nothing.
bool IsPlainlyInShm(const char* name);
bool IsPlainlyUntracked(int directory, const char* name);
void ForgetWorkingDirectory();

}  // namespace shmwarden
