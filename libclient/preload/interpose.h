// What the preload library's wrappers share.
//
// Each wrapper gives the result and the errno that the C library would have given. Whenever the
// tracked way fails, it makes the program's own call, so that the error is the real one.
//
// Nearly every process gets no further than the filter, and so never loads libshmwarden.
#pragma once

#include <atomic>
#include <cerrno>

#include "libclient/abi/seen_call.h"
#include "libclient/preload/symbols.h"

// Defines `symbol` without clashing with the system header's declaration of it.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define INTERPOSE(Result, symbol, parameters)                            \
  extern "C" SHMWARDEN_API Result Wrap_##symbol parameters asm(#symbol); \
  Result Wrap_##symbol parameters
#define REAL(symbol) ::shmwarden::preload::Next<decltype(&Wrap_##symbol), #symbol>()
// NOLINTEND(bugprone-macro-parentheses)

namespace shmwarden::preload {

template <size_t kBytes>
struct SymbolName {
  constexpr SymbolName(const char (&name)[kBytes]) {
    for (size_t index = 0; index < kBytes; ++index) text[index] = name[index];
  }
  char text[kBytes]{};
};

// For a function that an older C library lacks, and that a program has found in ours.
inline long NotImplemented() {
  errno = ENOSYS;
  return -1;
}

template <typename Function, SymbolName kName>
Function Next() {
  static std::atomic<void*> next;
  void* found = next.load(std::memory_order_relaxed);
  if (found == nullptr) next = found = FindNext(kName.text);
  return reinterpret_cast<Function>(found != nullptr ? found
                                                     : reinterpret_cast<void*>(NotImplemented));
}

// When this library is loaded. Without it, a program that lacks libpthread goes unseen.
void LoadThreadsEarly();

// Hands it to libshmwarden, if that can be done here and now. It leaves errno as it was, and says
// whether the answer was kHookReadyToOpen.
bool Tell(SeenCall seen);

// Offers libshmwarden a call to make. `call` returns a negative number if it fails.
struct Offer {
  int result = -1;  // Negative unless the call has been made, and has succeeded.
  bool is_ready_to_open = false;
};
template <typename Call>
Offer OfferCall(SeenCall seen, Call call) {
  Offer offer;
  auto attempt = [&] { return offer.result = call(); };
  seen.call = [](void* context) { return (*static_cast<decltype(attempt)*>(context))(); };
  seen.context = &attempt;
  offer.is_ready_to_open = Tell(seen);
  return offer;
}

}  // namespace shmwarden::preload
